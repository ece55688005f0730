// The worker: it runs the library on the dropped files, away from the page's thread.
"use strict";
importScripts("onnxmend.js");

// By name without "onnxmend_": the result, then the parameters. The build exports just these.
const CALLS = {
  model_from_path: ["number", "string"],
  model_free: [null, "number"],
  options_new: ["number"],
  options_free: [null, "number"],
  options_error: ["string", "number"],
  options_set_target: ["number", "number", "string"],
  options_set_opset: ["number", "number", "bigint"],
  options_make_dynamic: ["number", "number", "string", "bigint", "string"],
  options_choose: ["number", "number", "number"],
  check: ["number", "number", "number"],
  fix: ["number", "number", "number"],
  report_free: [null, "number"],
  report_error: ["string", "number"],
  report_bytes: ["number", "number", "number", "number"],
  report_render: ["string", "number", "number"],
};
const JSON_FORMAT = 1;
const FRAGMENT_FORMAT = 6;
const FOLDER = "/dropped";

const loading = loadOnnxmend().then((module) => {
  const library = {};
  for (const [name, [result, ...parameters]] of Object.entries(CALLS)) {
    library[name] = module.cwrap(`onnxmend_${name}`, result, parameters);
  }
  module.FS.mkdir(FOLDER);
  // It refuses where it should say "no link", and realpath would then find no data file.
  delete module.WORKERFS.node_ops.readlink;
  return { module, library };
});

// What is wrong with the user's files or settings, unlike a failure of the page itself.
class Refusal extends Error {}

function configure(library, options, settings) {
  const set = (status) => {
    if (status) throw new Refusal(library.options_error(options));
  };
  if (settings.target) set(library.options_set_target(options, settings.target));
  if (settings.opset) set(library.options_set_opset(options, BigInt(settings.opset)));
  for (const { input, axis, name } of settings.dynamic ?? []) {
    set(library.options_make_dynamic(options, input, BigInt(axis), name));
  }
  for (const number of settings.choose ?? []) set(library.options_choose(options, number));
}

function withReport(library, report, use) {
  try {
    const error = library.report_error(report);
    if (error) throw new Refusal(error);
    return use(report);
  } finally {
    library.report_free(report);
  }
}

function repairedBlob({ module, library }, report) {
  const place = module._malloc(8);
  try {
    if (library.report_bytes(report, place, place + 4)) {
      throw new Refusal(library.report_error(report));
    }
    const start = module.getValue(place, "i32");
    return new Blob([module.HEAPU8.subarray(start, start + module.getValue(place + 4, "i32"))]);
  } finally {
    module._free(place);
  }
}

function mend(engine, path, settings) {
  const { library } = engine;
  const model = library.model_from_path(path);
  const options = library.options_new();
  const json = (report) => JSON.parse(library.report_render(report, JSON_FORMAT));
  try {
    configure(library, options, settings);
    postMessage({ progress: "looking for faults" });
    const checked = withReport(library, library.check(model, options), (report) => ({
      html: library.report_render(report, FRAGMENT_FORMAT),
      check: json(report),
    }));
    postMessage({ progress: "repairing" });
    return withReport(library, library.fix(model, options), (report) => ({
      ...checked,
      fix: json(report),
      repaired: repairedBlob(engine, report),
    }));
  } finally {
    library.options_free(options);
    library.model_free(model);
  }
}

onmessage = async ({ data: { files, path, settings } }) => {
  try {
    const engine = await loading;
    const { FS, WORKERFS } = engine.module;
    // The files are not copied: each read goes to the browser's own handle.
    FS.mount(WORKERFS, { blobs: files.map(({ path, file }) => ({ name: path, data: file })) }, FOLDER);
    FS.chdir(FOLDER);
    try {
      postMessage({ result: mend(engine, path, settings) });
    } finally {
      FS.chdir("/");
      FS.unmount(FOLDER);
    }
  } catch (error) {
    postMessage({ error: String(error.message ?? error), isRefusal: error instanceof Refusal });
  }
};
