// The chat page. Text from the user or the model enters the page only as text nodes.
"use strict";

const element = (id) => document.getElementById(id);
// The user's have `text` and `pictures`; the model's have `text`, `reasoning`, `note` and `timings`.
let turns = [];
// The AbortController of the reply that is being written.
let running = null;
// The pictures that go with the next message, each a name and a data: URL.
let attached = [];
let isSimulated = false;

const KEPT_FIELDS = ["system", "temperature", "limit", "key", "input"];

// The chat lasts as long as its tab.
function save() {
  const fields = Object.fromEntries(KEPT_FIELDS.map((id) => [id, element(id).value]));
  const withoutPictures = (turn) =>
    turn.pictures?.length ? { ...turn, pictures: [], note: "Its pictures were too large to keep." } : turn;
  for (const state of [{ turns, attached }, { turns: turns.map(withoutPictures), attached: [] }]) {
    try {
      return sessionStorage.setItem("ingot", JSON.stringify({ ...state, fields }));
    } catch {
      // The browser keeps about 5 MB, or nothing if the user says so.
    }
  }
  element("error").textContent ||= "The browser cannot keep this chat, so a reload would lose it.";
}

function restore() {
  try {
    const state = JSON.parse(sessionStorage.getItem("ingot"));
    if (!state) return;
    for (const id of KEPT_FIELDS) element(id).value = state.fields[id];
    turns = state.turns;
    setAttached(state.attached);
    showTurns();
  } catch {
    turns = [];
  }
}

function addPicture(parent, { name, url }) {
  Object.assign(add(parent, "img"), { alt: name, src: url });
}

function setAttached(pictures) {
  attached = pictures;
  element("attached").replaceChildren();
  for (const picture of pictures) {
    const button = add(element("attached"), "button");
    button.title = `Remove ${picture.name}`;
    button.addEventListener("click", () => setAttached(attached.filter((p) => p !== picture)));
    addPicture(button, picture);
  }
}

function dataUrlOf(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });
}

async function attach(files) {
  for (const file of [...files]) {
    try {
      const url = await dataUrlOf(file);
      setAttached([...attached, { name: file.name, url }]);
    } catch (error) {
      element("error").textContent = `${file.name}: ${error.message}`;
    }
  }
}

function messageOf({ role, text, pictures = [] }) {
  if (pictures.length === 0) return { role, content: text };
  const parts = pictures.map(({ url }) => ({ type: "image_url", image_url: { url } }));
  return { role, content: [...parts, { type: "text", text }] };
}

async function call(path, options = {}) {
  const key = element("key").value.trim();
  const headers = { "Content-Type": "application/json" };
  if (key) headers.Authorization = `Bearer ${key}`;
  const response = await fetch(path, { headers, ...options });
  if (response.status === 401) element("settings").open = true;
  if (!response.ok) throw new Error((await response.json()).error.message);
  return response;
}

async function* chunksOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let pending = "";
  for (;;) {
    const { done, value } = await reader.read();
    if (done) throw new Error("The connection ended before the reply did.");
    const events = (pending + value).split("\n\n");
    pending = events.pop();
    for (const event of events) {
      if (!event.startsWith("data: ")) continue;
      const data = event.slice("data: ".length);
      if (data === "[DONE]") return;
      const chunk = JSON.parse(data);
      if (chunk.error) throw new Error(chunk.error.message);
      yield chunk;
    }
  }
}

function requestFor(earlier) {
  const system = element("system").value;
  const number = (id) => (element(id).value === "" ? null : Number(element(id).value));
  return JSON.stringify({
    messages: [...(system ? [{ role: "system", content: system }] : []), ...earlier.map(messageOf)],
    temperature: number("temperature"),
    max_tokens: number("limit"),
    stream: true,
  });
}

function speedOf({ predicted_n: count, predicted_per_second: rate }) {
  const speed = rate > 0 ? `, ${rate.toFixed(1)} tokens/s` : "";
  return `${count} tokens${speed}${speed && isSimulated ? " (the simulator's speed)" : ""}`;
}

function updateReply(bubble, { reasoning, text }) {
  bubble.querySelector("details").hidden = !reasoning;
  bubble.querySelector(".reasoning").textContent = reasoning;
  showMarkdown(bubble.querySelector(".content"), text);
}

function addBubble(turn) {
  const bubble = add(element("log"), "div", turn.role);
  const isLast = turn === turns.at(-1);
  if (turn.role === "user") {
    for (const picture of turn.pictures) addPicture(bubble, picture);
    bubble.append(turn.text);
  } else {
    const thoughts = add(bubble, "details");
    add(thoughts, "summary", "", "Reasoning");
    add(thoughts, "div", "reasoning");
    add(bubble, "div", "content");
    updateReply(bubble, turn);
    if (running && isLast) return;
  }
  if (turn.note) add(bubble, "div", "note", turn.note);
  if (turn.role === "user") return;
  const actions = add(bubble, "div", "actions");
  addCopyButton(actions, turn.text);
  if (isLast) add(actions, "button", "regenerate", "Regenerate").addEventListener("click", regenerate);
  if (turn.timings) add(actions, "span", "speed", speedOf(turn.timings));
}

// The log follows the change unless the user has scrolled back.
function changeLog(change) {
  const log = element("log");
  const top = log.scrollTop;
  const wasAtEnd = log.scrollHeight - top - log.clientHeight < 40;
  change();
  log.scrollTop = wasAtEnd ? log.scrollHeight : top;
}

// Draws the turns anew from `first` on.
function showTurns(first = 0) {
  const log = element("log");
  const wasOpen = log.children[first]?.querySelector("details")?.open;
  changeLog(() => {
    while (log.children.length > first) log.lastChild.remove();
    log.querySelector(".regenerate")?.remove();
    turns.slice(first).forEach(addBubble);
    if (wasOpen) log.children[first]?.querySelector("details")?.setAttribute("open", "");
  });
  element("send").textContent = running ? "Stop" : "Send";
}

async function writeReply(earlier, reply, bubble) {
  const options = { method: "POST", body: requestFor(earlier), signal: running.signal };
  // A long reply is drawn less often, so that drawing takes at most a fifth of the time.
  let timer = null;
  let pause = 0;
  const draw = () => {
    const start = performance.now();
    changeLog(() => updateReply(bubble, reply));
    pause = Math.max(30, 4 * (performance.now() - start));
    timer = null;
  };
  try {
    for await (const chunk of chunksOf(await call("v1/chat/completions", options))) {
      const { delta, finish_reason: reason } = chunk.choices[0] ?? {};
      reply.reasoning += delta?.reasoning_content ?? "";
      reply.text += delta?.content ?? "";
      reply.timings = chunk.timings ?? reply.timings;
      if (reason) reply.note = reason === "length" ? "The reply was cut off at its limit." : "";
      timer ??= setTimeout(draw, pause);
    }
  } finally {
    clearTimeout(timer);
  }
}

// Makes the chat `earlier` and a new reply. If that fails, the chat is as before, and this is false.
async function answer(earlier) {
  const before = turns;
  // The note stands unless the reply comes to its end.
  const reply = { role: "assistant", text: "", reasoning: "", note: "The reply was stopped." };
  const after = (turns = [...earlier, reply]);
  running = new AbortController();
  element("error").textContent = "";
  showTurns(earlier.length - 1);
  const bubble = element("log").lastChild;
  bubble.scrollIntoView();
  try {
    await writeReply(earlier, reply, bubble);
  } catch (error) {
    if (error.name !== "AbortError") {
      element("error").textContent = error.message;
      if (!reply.text && turns === after) turns = before;
    }
  }
  running = null;
  showTurns(turns === after ? earlier.length : 0);
  save();
  return turns !== before;
}

function regenerate() {
  if (!running) answer(turns.slice(0, -1));
}

async function send(text) {
  const pictures = attached;
  setAttached([]);
  element("input").value = "";
  if (await answer([...turns, { role: "user", text, pictures }])) return;
  // The turn is taken back, so that it can be sent again.
  element("input").value ||= text;
  setAttached([...pictures, ...attached]);
}

async function showModel() {
  // Without the key there is no name to show, and sending a message says why.
  const response = await call("v1/models").catch(() => null);
  if (!response) return;
  const [model] = (await response.json()).data;
  element("model").textContent = model.id;
  isSimulated = model.simulated ?? false;
  if (!running) showTurns();
  element("attach").hidden = !model.input_modalities.includes("image");
}

element("form").addEventListener("submit", (event) => {
  event.preventDefault();
  if (running) running.abort();
  else if (element("input").value.trim() || attached.length > 0) send(element("input").value);
});
element("input").addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  if (!running) element("form").requestSubmit();
});
element("clear").addEventListener("click", () => {
  running?.abort();
  turns = [];
  setAttached([]);
  showTurns();
  element("error").textContent = "";
  save();
});
element("attach").addEventListener("click", () => element("files").click());
element("files").addEventListener("change", ({ target }) => {
  attach(target.files);
  // The same file may be picked again.
  target.value = "";
});
element("input").addEventListener("paste", ({ clipboardData }) => {
  if (!element("attach").hidden) attach(clipboardData.files);
});
element("key").addEventListener("change", showModel);
addEventListener("pagehide", save);
restore();
showModel();
