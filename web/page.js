// Hands the files and settings to the worker, and shows what comes back.
"use strict";

// The worker holds the model and its repair in at most 2 GB. External data is never loaded.
const LARGEST_MODEL = 900e6;
const BY_COMMAND_LINE = "The command line has no such limit: onnxmend fix model.onnx";

let files = [];
let worker = null;
let isBusy = false;
let knowsAxes = false;

function show(id, text) {
  byId(id).textContent = text;
  byId(id).hidden = !text;
}

function setBusy(busy, status = "") {
  isBusy = busy;
  byId("progress").hidden = !busy;
  byId("report").setAttribute("aria-busy", busy);
  byId("status").textContent = status;
}

function dismissWorker() {
  worker?.terminate();
  worker = null;
}

function withdrawResult() {
  URL.revokeObjectURL(byId("download").href);
  byId("download").hidden = true;
  show("error", "");
  show("remark", "");
}

function fail(message) {
  if (isBusy) dismissWorker();
  withdrawResult();
  setBusy(false);
  byId("report").replaceChildren();
  show("error", message);
}

function summary({ faults, changed, grade }) {
  const fixed = faults.filter((fault) => fault.fixed).length;
  const caveat = { guess: " A guess is among the repairs.", lossy: " A repair loses precision." };
  if (!faults.length) return changed ? `Converted.${caveat[grade] ?? ""}` : "No faults found.";
  const all = `${faults.length} fault${faults.length === 1 ? "" : "s"}`;
  const left = fixed < faults.length ? " The model still has the others." : "";
  return `Repaired ${fixed} of ${all}.${left}${caveat[grade] ?? ""}`;
}

function present({ html, check, fix, repaired }) {
  // The library escapes every name in its report.
  byId("report").innerHTML = html;
  if (!knowsAxes) offerAxes(check.inputs);
  knowsAxes = true;
  offerAlternatives(check.faults);
  setBusy(false, summary(fix));
  if (!fix.changed) return;
  const name = byId("model").value.split("/").pop().replace(/\.onnx$/i, "");
  Object.assign(byId("download"), {
    href: URL.createObjectURL(repaired),
    download: `${name}.fixed.onnx`,
    hidden: false,
  });
  if (files.length > 1) show("remark", "If the model has external data, save the result beside it.");
}

function hear({ data: { progress, result, error, isRefusal } }) {
  if (progress) return setBusy(true, `${byId("model").value}: ${progress}`);
  if (result) return present(result);
  // After a refusal the worker is as good as new.
  isBusy = !isRefusal;
  if (error.includes("out of memory")) fail(`The model is too large for a browser. ${BY_COMMAND_LINE}`);
  else fail(isRefusal ? error : `The page failed on this model (${error}). Try the command line.`);
}

function startWorker() {
  const started = new Worker("engine.js");
  started.onmessage = hear;
  started.onerror = () => fail("The page could not load its engine. It needs WebAssembly.");
  return started;
}

function mend() {
  const { path, file } = files.find(({ path }) => path === byId("model").value);
  if (file.size > LARGEST_MODEL) {
    const [size, most] = [file.size, LARGEST_MODEL].map((bytes) => Math.ceil(bytes / 1e6));
    return fail(`${path} is too large: it has ${size} MB, and the page takes ${most}. ${BY_COMMAND_LINE}`);
  }
  if (isBusy) dismissWorker();
  withdrawResult();
  setBusy(true, `${path}: reading`);
  worker ??= startWorker();
  worker.postMessage({ files, path, settings: readSettings() });
}

function mendAnotherModel() {
  knowsAxes = false;
  offerAxes([]);
  offerAlternatives([]);
  mend();
}

async function take(arriving) {
  try {
    files = await arriving;
  } catch (error) {
    return fail(`The files could not be read: ${error.message}`);
  }
  const models = modelsAmong(files);
  offerModels(models);
  byId("settings").hidden = !models.length;
  document.body.classList.toggle("has-model", models.length > 0);
  if (models.length) mendAnotherModel();
  else fail("There is no .onnx file among these. Drop the model together with its data files.");
}

async function exampleFiles() {
  const response = await fetch("swin.onnx");
  if (!response.ok) throw new Error(`the example is missing (${response.status})`);
  return [{ path: "swin.onnx", file: await response.blob() }];
}

function listen() {
  byId("choose").onclick = () => byId("files").click();
  byId("example").onclick = () => take(exampleFiles());
  byId("files").onchange = ({ target }) => {
    if (target.files.length) take(chosenFiles(target.files));
    target.value = "";
  };
  byId("settings").onsubmit = (event) => event.preventDefault();
  byId("settings").onchange = ({ target }) => {
    if (target.id === "model") return mendAnotherModel();
    // The numbers of alternatives hold only while the other settings stay.
    if (target.type === "radio") target.toggleAttribute("data-chosen", true);
    else offerAlternatives([]);
    mend();
  };
  document.ondragover = (event) => {
    event.preventDefault();
    document.body.classList.add("is-dragging");
  };
  document.ondragleave = () => document.body.classList.remove("is-dragging");
  document.ondrop = (event) => {
    event.preventDefault();
    document.body.classList.remove("is-dragging");
    take(droppedFiles(event.dataTransfer));
  };
}

if (location.protocol === "file:") {
  byId("drop").hidden = true;
  fail("A browser runs this page only from a server. In its folder, run: python3 -m http.server");
} else {
  listen();
}
