// Shows Markdown. The library only finds its parts: the elements are made here, from a fixed list,
// and text enters them as text nodes. So markup in a reply stays text, and a reply loads nothing.
"use strict";

// A model that repeats a mark without end would hold the library, and the page, for minutes.
const MOST_READING_MS = 1000;
let readingEnds = 0;
// A tokenizer that returns false leaves the work to the library's; one that returns nothing is off.
function watchTime() {
  if (performance.now() > readingEnds) throw new Error("too slow");
  return false;
}
marked.use({
  breaks: true,
  mangle: false,
  tokenizer: { html() {}, tag() {}, space: watchTime, escape: watchTime },
});

const LINK_SCHEMES = ["http:", "https:", "mailto:"];
// The library turns a line's first tabs into spaces, which would break a Makefile. This is no
// character of Unicode, and stands for a tab inside a fence.
const TAB = "\ufdd0";
const FENCED = /^ *(`{3,}|~{3,})[^]*?(\n *\1|$(?![^]))/gm;

function add(parent, tag, className = "", text = "") {
  const child = parent.appendChild(document.createElement(tag));
  if (className) child.className = className;
  child.textContent = text;
  return child;
}

async function copy(text) {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  // A page that another machine serves over plain HTTP has only the older way.
  const holder = add(document.body, "textarea", "", text);
  holder.select();
  const isCopied = document.execCommand("copy");
  holder.remove();
  if (!isCopied) throw new Error("refused");
}

function addCopyButton(parent, text) {
  const button = add(parent, "button", "copy", "Copy");
  button.addEventListener("click", async () => {
    button.textContent = await copy(text).then(() => "Copied", () => "Could not copy");
    setTimeout(() => (button.textContent = "Copy"), 2000);
  });
}

const withTabs = (text) => text.replaceAll(TAB, "\t");

function addCode(parent, { lang, text }) {
  const block = add(parent, "div", "code");
  const bar = add(block, "div", "bar");
  add(bar, "span", "", withTabs(lang ?? ""));
  addCopyButton(bar, withTabs(text));
  add(add(block, "pre"), "code", "", withTabs(text));
}

// An image is a link too.
function addLink(parent, token) {
  // The library escapes its `text`, and the address of a bare link, for HTML; `raw` is as written.
  const isBare = !/^!?\[/.test(token.raw);
  const written = token.raw.replace(/^<(.*)>$/, "$1");
  const address = isBare ? token.href.replaceAll("&amp;", "&") : token.href;
  let url = null;
  try {
    url = new URL(address);
  } catch {
    // A relative address would lead into this server.
  }
  if (!LINK_SCHEMES.includes(url?.protocol)) return parent.append(withTabs(token.raw));
  const link = add(parent, "a");
  Object.assign(link, { href: url.href, title: url.href, target: "_blank", rel: "noreferrer" });
  if (isBare) link.append(written);
  else if (token.type === "image") link.append(/^!\[([^\]]*)/.exec(token.raw)[1] || url.href);
  else addTokens(link, token.tokens);
}

function addList(parent, { ordered, start, items }) {
  const list = add(parent, ordered ? "ol" : "ul");
  if (ordered) list.start = start;
  for (const { task, checked, loose, tokens } of items) {
    const item = add(list, "li");
    if (task) item.append(checked ? "☑ " : "☐ ");
    for (const token of tokens)
      addTokens(loose && token.type === "text" ? add(item, "p") : item, [token]);
  }
}

function addTable(parent, { header, rows, align }) {
  const table = add(parent, "table");
  for (const cells of [header, ...rows]) {
    const row = add(table, "tr");
    cells.forEach(({ tokens }, column) => {
      const cell = add(row, cells === header ? "th" : "td", align[column]);
      addTokens(cell, tokens);
    });
  }
}

function codeOfSpan(raw) {
  const inside = raw.replace(/^(`+)([^]*)\1$/, "$2").replaceAll("\n", " ");
  return withTabs(inside.replace(/^ (.*\S.*) $/, "$1"));
}

const wrappedIn = (tag) => (parent, { tokens }) => addTokens(add(parent, tag), tokens);
const BUILDERS = {
  blockquote: wrappedIn("blockquote"),
  br: (parent) => add(parent, "br"),
  code: addCode,
  codespan: (parent, { raw }) => add(parent, "code", "", codeOfSpan(raw)),
  del: wrappedIn("del"),
  em: wrappedIn("em"),
  escape: (parent, { raw }) => parent.append(raw.slice(1)),
  heading: (parent, token) => wrappedIn(`h${Math.min(token.depth + 1, 6)}`)(parent, token),
  hr: (parent) => add(parent, "hr"),
  image: addLink,
  link: addLink,
  list: addList,
  paragraph: wrappedIn("p"),
  space() {},
  strong: wrappedIn("strong"),
  table: addTable,
};

function addTokens(parent, tokens) {
  for (const token of tokens) {
    if (Object.hasOwn(BUILDERS, token.type)) BUILDERS[token.type](parent, token);
    else if (token.tokens) addTokens(parent, token.tokens);
    else parent.append(withTabs(token.raw));
  }
}

// Blocks that `parent` already shows stay, with what is selected in them, as a reply grows.
function showMarkdown(parent, text) {
  try {
    // Without a line end, a fence that is still open would not be one.
    const source = `${text}\n`.replace(FENCED, (fence) => fence.replaceAll("\t", TAB));
    readingEnds = performance.now() + MOST_READING_MS;
    const blocks = marked.lexer(source).filter(({ type }) => type !== "space");
    let kept = 0;
    while (kept < blocks.length && parent.children[kept]?.source === blocks[kept].raw) ++kept;
    while (parent.children.length > kept) parent.lastChild.remove();
    for (const block of blocks.slice(kept))
      addTokens(Object.assign(add(parent, "div"), { source: block.raw }), [block]);
  } catch {
    // It took too long, or was nested too deep for the stack.
    parent.replaceChildren();
    add(parent, "div", "plain", text);
  }
}
