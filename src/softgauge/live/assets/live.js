"use strict";

const element = (id) => document.getElementById(id);
const choice = element("choice").elements, entry = element("entry").elements;
const TONES = { bad: "bad", uncertain: "warning", good: "good" }; // the worst first
const byName = new Intl.Collator(undefined, { numeric: true }).compare;
const shown = (number) => (number === null ? "" : String(Number(number.toPrecision(5))));
const sample = () => ({ unit: choice.unit.value, target: choice.measured.value });
const isChosen = (row) => (row.unit ?? "") === sample().unit && row.target === sample().target;
let estimates = [];

async function ask(path, { method = "GET", query = {}, body } = {}) {
  const headers = { "Content-Type": "application/json", Authorization: `Bearer ${sessionStorage.token ?? ""}` };
  const signal = method === "GET" ? AbortSignal.timeout(10000) : undefined;
  const response = await fetch(`${path}?${new URLSearchParams(query)}`, { method, headers, signal, body: JSON.stringify(body) });
  if (path === "sensor") element("sign-in").hidden = response.status !== 401;
  const answer = await response.json();
  if (!response.ok && path !== "health") throw new Error(response.status === 401 ? "Enter the service's token." : answer.detail);
  return answer;
}

// Names come from users' files, so they only ever become text nodes.
function make(tag, content, className = "") {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...[content].flat());
  return made;
}

// Rebuilding what has not changed would take the focus away from the user.
function fill(parent, items, build, also = "") {
  const state = JSON.stringify([items, also]);
  if (parent.state === state) return;
  const value = parent.value;
  parent.state = state;
  parent.replaceChildren(...items.map(build));
  if (items.includes(value)) parent.value = value;
}

function estimateRow(row) {
  const cells = [
    make("td", row.unit ?? "", "unit"),
    make("td", row.target),
    make("td", shown(row.estimate), "number"),
    make("td", `${shown(row.low)} to ${shown(row.high)}`, "number"),
    make("td", row.status, `status ${TONES[row.status]}`),
    make("td", String(row.time), "time"),
    make("td", row.reason),
  ];
  const line = make("tr", cells, isChosen(row) ? "chosen" : "");
  line.onclick = () => {
    [choice.unit.value, choice.measured.value] = [row.unit ?? "", row.target];
    refresh();
  };
  return line;
}

function resultRow(row) {
  const button = make("button", "Withdraw");
  button.onclick = () => {
    if (!confirm(`Withdraw ${row.value}, sampled at ${row.time}?`)) return;
    change({ method: "DELETE", query: { time: row.time, unit: row.unit ?? "", target: row.target, value: row.value } });
  };
  const known = String(row.reported).replace(/\.\d+/, "");
  return make("tr", [make("td", String(row.time)), make("td", String(row.value), "number"), make("td", known), make("td", button)]);
}

async function draw() {
  const sensor = await ask("sensor");
  const verdicts = Object.entries(sensor.targets).map(([name, found]) => `${name}: ${found.verdict}`);
  element("about").textContent = `Sensor ${sensor.number}, fitted until ${sensor.fitted_until}. ${verdicts.join("; ")}.`;
  document.body.classList.toggle("single", !sensor.units.length);
  if (!sensor.dated) entry.time.type = "number";
  fill(choice.unit, sensor.units.sort(byName), (name) => new Option(name, name));
  fill(choice.measured, Object.keys(sensor.targets), (name) => new Option(name, name));

  const query = { ...sample(), steps: choice.steps.value };
  const [health, latest, figure, results] = await Promise.all([ask("health"), ask("estimates"), ask("trend", { query }), ask("results", { query })]);
  if (!isChosen(query)) return; // the user has moved on
  const rank = (row) => Object.keys(TONES).indexOf(row.status);
  estimates = latest.sort((a, b) => rank(a) - rank(b) || byName(a.unit ?? "", b.unit ?? ""));
  element("live").hidden = false;
  element("chosen").textContent = `for ${[query.target, query.unit].filter(Boolean).join(" in ")}`;
  fill(element("estimates"), estimates, estimateRow, query);
  fill(element("results"), results, resultRow);
  figure.layout.uirevision = JSON.stringify(query); // keep the user's zoom
  await Plotly.react(element("trend"), figure);

  const faults = Object.keys(health.links).filter((name) => health.links[name] === "down").map((name) => `The ${name} link is down.`);
  if (!health.ready) faults.push("The service cannot store what it receives. Check its disk.");
  if (!estimates.length) faults.push("No readings have arrived yet.");
  alarm(faults.join(" "), false);
}

function alarm(text, offline) {
  Object.assign(element("alarm"), { textContent: text, hidden: !text, className: `banner ${offline ? "bad" : "warning"}` });
  document.body.classList.toggle("offline", offline);
}

const explained = (error) => (error.name === "Error" ? error.message : "The service does not answer. What you see may be out of date.");
const refresh = () => draw().catch((error) => alarm(explained(error), true));

async function change(request) {
  let text, tone;
  try {
    const receipt = await ask("results", request);
    const done = ["accepted", "corrected", "withdrawn"].find((kind) => receipt[kind]) ?? "already recorded";
    [text, tone] = [[`The result was ${done}.`, ...receipt.notes].join(" "), receipt.notes.length ? "warning" : "good"];
    entry.value.value = "";
  } catch (error) {
    [text, tone] = [explained(error), "bad"];
  }
  Object.assign(element("receipt"), { textContent: text, className: `banner ${tone}`, hidden: false });
  refresh();
}

element("entry").onsubmit = (event) => {
  event.preventDefault();
  const value = entry.value.valueAsNumber, now = estimates.find(isChosen);
  const surprising = now && Math.abs(value - now.estimate) > 3 * (now.high - now.low);
  if (surprising && !confirm(`${value} is far from the estimate of ${shown(now.estimate)}. Enter it all the same?`)) return;
  change({ method: "PUT", body: { ...sample(), time: entry.time.value, value } });
};
element("sign-in").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.token = event.target.elements.token.value;
  refresh();
};
element("choice").onchange = refresh;

(async function keepFresh() {
  if (!document.hidden) await refresh();
  setTimeout(keepFresh, 2000);
})();
