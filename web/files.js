// From what was dropped or chosen to a list of {path, file}, and the models among those.
"use strict";

async function filesUnder(entry) {
  if (entry.isFile) {
    const file = await new Promise((resolve, reject) => entry.file(resolve, reject));
    return [{ path: entry.fullPath.slice(1), file }];
  }
  const reader = entry.createReader();
  const found = [];
  // A folder is read in batches, up to an empty one.
  for (;;) {
    const batch = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (!batch.length) return found;
    for (const inner of batch) found.push(...(await filesUnder(inner)));
  }
}

function chosenFiles(list) {
  return [...list].map((file) => ({ path: file.name, file }));
}

async function droppedFiles(transfer) {
  const entries = [...transfer.items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
  if (!entries.length) return chosenFiles(transfer.files);
  return (await Promise.all(entries.map(filesUnder))).flat();
}

// A single file counts whatever its name, so that the library can say what it is instead.
function modelsAmong(files) {
  const models = files.filter(({ path }) => /\.onnx$/i.test(path) && !/(^|\/)\._/.test(path));
  return models.length || files.length > 1 ? models : files;
}
