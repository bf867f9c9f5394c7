// The chat page. Text from the user or the model enters the page only as text nodes.
"use strict";

const element = (id) => document.getElementById(id);
let turns = [];
// The AbortController of the reply that is being written.
let running = null;
// The pictures that go with the next message, each a name and a data: URL.
let attached = [];

function add(parent, tag, className = "", text = "") {
  const child = parent.appendChild(document.createElement(tag));
  child.className = className;
  child.textContent = text;
  return child;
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

function contentOf(text, pictures) {
  if (pictures.length === 0) return text;
  const parts = pictures.map(({ url }) => ({ type: "image_url", image_url: { url } }));
  return [...parts, { type: "text", text }];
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
      const data = event.slice("data: ".length);
      if (data === "[DONE]") return;
      const chunk = JSON.parse(data);
      if (chunk.error) throw new Error(chunk.error.message);
      yield chunk;
    }
  }
}

function requestFor(question) {
  const system = element("system").value;
  const number = (id) => (element(id).value === "" ? null : Number(element(id).value));
  return JSON.stringify({
    messages: [...(system ? [{ role: "system", content: system }] : []), ...turns, question],
    temperature: number("temperature"),
    max_tokens: number("limit"),
    stream: true,
  });
}

async function writeReply(question, bubble) {
  const thoughts = add(bubble, "details");
  thoughts.hidden = true;
  add(thoughts, "summary", "", "Reasoning");
  const reasoning = add(thoughts, "div", "reasoning");
  const content = add(bubble, "div", "content");
  const log = element("log");
  const options = { method: "POST", body: requestFor(question), signal: running.signal };
  for await (const chunk of chunksOf(await call("v1/chat/completions", options))) {
    const { delta, finish_reason: reason } = chunk.choices[0];
    const wasAtEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 40;
    if (delta.reasoning_content) thoughts.hidden = false;
    reasoning.append(delta.reasoning_content ?? "");
    content.append(delta.content ?? "");
    if (reason === "length") add(bubble, "div", "note", "The reply was cut off at its limit.");
    if (wasAtEnd) log.scrollTop = log.scrollHeight;
  }
}

async function send(text) {
  const pictures = attached;
  const question = { role: "user", content: contentOf(text, pictures) };
  const conversation = turns;
  const asked = add(element("log"), "div", "user");
  for (const picture of pictures) addPicture(asked, picture);
  asked.append(text);
  setAttached([]);
  const bubble = add(element("log"), "div", "assistant");
  bubble.scrollIntoView();
  running = new AbortController();
  element("input").value = element("error").textContent = "";
  element("send").textContent = "Stop";
  try {
    await writeReply(question, bubble);
  } catch (error) {
    if (error.name !== "AbortError") {
      // The turn is taken back, so that it can be sent again.
      element("error").textContent = error.message;
      element("input").value ||= text;
      setAttached([...pictures, ...attached]);
      asked.remove();
      bubble.remove();
      return;
    }
  } finally {
    running = null;
    element("send").textContent = "Send";
  }
  conversation.push(question, {
    role: "assistant",
    content: bubble.querySelector(".content").textContent,
  });
}

async function showModel() {
  // Without the key there is no name to show, and sending a message says why.
  const response = await call("v1/models").catch(() => null);
  if (!response) return;
  const [model] = (await response.json()).data;
  element("model").textContent = model.id;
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
  element("log").replaceChildren();
  element("error").textContent = "";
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
showModel();
