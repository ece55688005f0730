// The form: it offers what the model's report allows, and gives the user's settings.
"use strict";

const byId = (id) => document.getElementById(id);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function offerModels(models) {
  byId("model").replaceChildren(...models.map(({ path }) => new Option(path)));
  byId("model-field").hidden = models.length < 2;
}

function offerAxes(inputs) {
  const groups = inputs
    .filter(({ shape }) => shape?.some(Number.isInteger))
    .map(({ name, type, shape }) => {
      const fields = shape.flatMap((size, axis) => {
        if (!Number.isInteger(size)) return [];
        const field = element("input", { type: "text", placeholder: size });
        Object.assign(field.dataset, { input: name, axis });
        return element("label", {}, `axis ${axis} `, field);
      });
      const title = `${name}: ${type} [${shape.map((size) => size ?? "?").join(", ")}]`;
      return element("fieldset", { className: "row" }, element("legend", {}, title), ...fields);
    });
  byId("axes").replaceChildren(...groups);
  byId("axes-field").hidden = !groups.length;
}

// A group of radio buttons for each question that the file leaves open.
function offerAlternatives(faults) {
  const focused = document.activeElement.closest("#questions") && document.activeElement.value;
  const chosen = new Set(readSettings().choose);
  const groups = faults.flatMap(({ message, alternatives }, index) =>
    [...new Set(alternatives.map(({ question }) => question))].map((question) => {
      const labels = alternatives
        .filter((alternative) => alternative.question === question)
        .map(({ number, repair, source, applied }) => {
          const name = `question-${index}-${question}`;
          const radio = element("input", { type: "radio", name, value: number, checked: applied });
          radio.toggleAttribute("data-chosen", chosen.has(number));
          const origin = source ? [" ", element("code", { className: "soft" }, source)] : [];
          return element("label", {}, radio, `${number}. ${repair}`, ...origin);
        });
      return element("fieldset", {}, element("legend", {}, `What was meant? ${message}`), ...labels);
    }),
  );
  byId("questions").replaceChildren(...groups);
  if (focused) document.querySelector(`#questions [value="${focused}"]`)?.focus();
}

function readSettings() {
  const all = (selector) => [...document.querySelectorAll(selector)];
  return {
    target: byId("target").value,
    opset: Math.trunc(byId("opset").valueAsNumber) || 0,
    dynamic: all("#axes input")
      .filter((field) => field.value.trim())
      .map(({ dataset, value }) => ({ input: dataset.input, axis: +dataset.axis, name: value.trim() })),
    // An answer that the user has not touched stays a guess, and is reported as one.
    choose: all("#questions :checked[data-chosen]").map((radio) => +radio.value),
  };
}
