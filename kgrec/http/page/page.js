// Whatever comes from the service is set as text, never as markup.

const byId = (id) => document.getElementById(id);
const state = { token: "", user: null, history: [], steps: [] };
const latest = {};

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

function button(text, label, action) {
  const made = element("button", text);
  return Object.assign(made, { type: "button", title: label, ariaLabel: label, onclick: action });
}

function warn(text) {
  Object.assign(byId("problem"), { textContent: text, hidden: !text });
}

async function call(route, fields) {
  const headers = { "Content-Type": "application/json" };
  if (state.token) headers.Authorization = `Bearer ${state.token}`;
  const answer = await fetch(route, { method: "POST", headers, body: JSON.stringify(fields) });
  if (!answer.ok) throw Object.assign(new Error((await answer.json()).detail), { status: answer.status });
  return answer;
}

// Of several calls for one part of the page, only the last is shown.
async function update(part, route, fields, show) {
  const turn = (latest[part] = {});
  try {
    const found = await (await call(route, fields)).json();
    if (turn === latest[part]) show(found);
  } catch (error) {
    if (turn === latest[part]) warn(error.message);
  }
}

function question() {
  const fields = state.user === null ? { history: state.history.map((item) => item.id) } : { user: state.user };
  for (const { way, name } of state.steps) (fields[way] ??= []).push(name);
  return fields;
}

function chips(id, entries, text) {
  const remove = (place) => () => {
    entries.splice(place, 1);
    if (entries === state.history) state.steps = [];
    refresh();
  };
  const made = entries.map((entry, place) => button(`${text(entry)} ×`, `Remove ${text(entry)}`, remove(place)));
  byId(id).replaceChildren(...made.map((chip) => element("li", chip)));
}

function refresh() {
  const fields = { ...question(), ...(byId("seen").checked && { seen: true }) };
  const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  const bearer = state.token ? ' -H "Authorization: Bearer $KGREC_TOKEN"' : "";
  byId("curl").textContent = `curl ${quoted(new URL("recommend", location).href)}${bearer} --json ${quoted(JSON.stringify(fields))}`;
  byId("request").hidden = false;
  chips("history", state.history, (item) => item.name);
  chips("steering", state.steps, (step) => `${step.way} of ${step.label}`);
  warn("");
  update("list", "recommend", fields, (found) => byId("list").replaceChildren(...found.items.map(entry)));
}

// What `more` and `less` would scale for a piece of evidence. The base has no paths.
function steerable({ kind, type, value, value_name, item, item_name }) {
  if (kind === "value") return { name: `${type}=${value}`, label: value_name };
  if (kind === "repeat") return { name: "repeat", label: "repeats" };
  return kind === "audience" || kind === "link" ? { name: item, label: item_name } : null;
}

function withButtons(tag, text, evidence) {
  const target = evidence && steerable(evidence);
  const press = (way) => () => {
    const opposite = state.steps.findIndex((step) => step.name === target.name && step.way !== way);
    if (opposite < 0) state.steps.push({ way, ...target });
    else state.steps.splice(opposite, 1);
    refresh();
  };
  const buttons = target ? ["more", "less"].map((way) => button(way, `${way} of ${target.label}`, press(way))) : [];
  return element(tag, text, ...buttons);
}

function entry(item) {
  const strongest = item.basis === "contribution" ? item.evidence.toSorted((a, b) => b.lift - a.lift) : [];
  const account = item.sentences.slice(1).map((line, place) => withButtons("li", `${line} `, strongest[place]));
  const picture = Object.assign(element("div"), { className: "picture" });
  const details = element("details", element("summary", `Score ${item.score.toFixed(2)}, taken apart`), element("ul", ...account), picture);
  const fields = { ...question(), item: item.id };
  details.ontoggle = async () => {
    if (!details.open || picture.firstChild || !item.reasons.length) return;
    try {
      const svg = await (await call("picture", fields)).text();
      const src = `data:image/svg+xml,${encodeURIComponent(svg)}`;
      picture.replaceChildren(Object.assign(element("img"), { src, alt: `The paths to ${item.name}` }));
    } catch (error) {
      warn(error.message);
    }
  };
  details.open = item.rank === 1;
  return element("li", element("strong", item.name), withButtons("p", item.sentence, item.evidence[0]), details);
}

function addToHistory(item) {
  state.history = [...state.history.filter((had) => had.id !== item.id), item];
  if (state.user !== null) state.steps = [];
  state.user = null;
  byId("user").value = byId("title").value = "";
  offerTitles();
  refresh();
}

function offerTitles() {
  const text = byId("title").value.trim();
  const offer = (item) => element("li", button(item.name, item.name, () => addToHistory(item)));
  if (text) return update("titles", "complete", { text }, (found) => byId("titles").replaceChildren(...found.items.map(offer)));
  latest.titles = null;
  byId("titles").replaceChildren();
}

function showUsers(found) {
  byId("users").replaceChildren(...found.users.map((id) => new Option(id, id)));
}

function pick(user) {
  Object.assign(state, { user, history: [], steps: [] });
  byId("user").value = user;
  refresh();
}

async function start() {
  try {
    const found = await (await call("complete", {})).json();
    const headers = state.token ? { Authorization: `Bearer ${state.token}` } : {};
    const health = await (await fetch("health", { headers })).json();
    byId("serving").textContent = `${health.run} of ${health.dataset}`;
    byId("login").hidden = true;
    byId("main").hidden = false;
    showUsers(found);
    if (found.users.length) pick(found.users[0]);
  } catch (error) {
    byId("login").hidden = error.status !== 401 && !state.token;
    warn(error.status !== 401 ? error.message : state.token && "That is not this service's token.");
  }
}

function onSubmit(id, action) {
  byId(id).onsubmit = (event) => {
    event.preventDefault();
    action();
  };
}

onSubmit("login", () => {
  state.token = byId("token").value.trim();
  byId("token").value = "";
  start();
});
onSubmit("pick", () => pick(byId("user").value));
onSubmit("add", async () => {
  await offerTitles();
  byId("titles").querySelector("button")?.click();
});
byId("user").oninput = () => update("users", "complete", { text: byId("user").value }, showUsers);
byId("title").oninput = offerTitles;
byId("seen").onchange = refresh;
start();
