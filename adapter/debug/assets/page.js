// Keeps the page current. It asks the adapter for the same page again, and changes only what
// differs, so that open rows, the search, the selection and the scroll position stay.
"use strict";

const period = 5000;
const search = document.querySelector("input[type=search]");
const lost = document.getElementById("lost");
let request, timer;

// patch makes a node like its newer version. Children are paired by id, or else by position.
function patch(node, newer) {
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.nodeValue !== newer.nodeValue) node.nodeValue = newer.nodeValue;
    return;
  }
  for (const name of new Set([...node.getAttributeNames(), ...newer.getAttributeNames()])) {
    const value = newer.getAttribute(name);
    if (name === "open" || value === node.getAttribute(name)) continue;
    if (value === null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  const old = new Map([...node.childNodes].map((child, i) => [keyOf(child, i), child]));
  const children = [...newer.childNodes].map((child, i) => {
    const kept = old.get(keyOf(child, i));
    if (!kept) return child;
    old.delete(keyOf(child, i));
    patch(kept, child);
    return kept;
  });
  old.forEach((child) => child.remove());
  children.forEach((child, i) => {
    if (node.childNodes[i] !== child) node.insertBefore(child, node.childNodes[i] ?? null);
  });
}

function keyOf(node, position) {
  return node.id || `${node.nodeName} ${position}`;
}

function show(page) {
  // A row that starts to fail moves to the top, and must not push aside the one being read.
  const visible = [...document.querySelectorAll(".query")].filter((row) => {
    const box = row.getBoundingClientRect();
    return box.bottom > 0 && box.top < innerHeight;
  });
  const anchor = scrollY > 0 && (visible.find((row) => row.open) ?? visible[0]);
  const top = anchor && anchor.getBoundingClientRect().top;

  document.title = page.title;
  for (const part of [".counts", "main", "footer"]) patch(document.querySelector(part), page.querySelector(part));
  if (anchor && anchor.isConnected) scrollBy(0, anchor.getBoundingClientRect().top - top);
}

function refresh() {
  clearTimeout(timer);
  request?.abort();
  // Unlike fetch, this parses HTML without a string ever being handed to the DOM.
  request = new XMLHttpRequest();
  request.open("GET", location.href);
  request.responseType = "document";
  request.timeout = 2 * period;
  request.onload = request.onerror = request.ontimeout = ({ target }) => {
    timer = setTimeout(refresh, period);
    lost.hidden = target.status === 200 && Boolean(target.response?.querySelector(".counts"));
    if (lost.hidden) show(target.response);
    else lost.querySelector("time").textContent = document.querySelector("footer time").textContent;
  };
  request.send();
}

// Browsers slow down the timers of a tab that is hidden.
document.addEventListener("visibilitychange", () => document.hidden || refresh());

search.addEventListener("input", () => {
  const url = new URL(location);
  url.searchParams.delete("page");
  url.searchParams.set("q", search.value);
  history.replaceState(null, "", url);
  request?.abort();
  clearTimeout(timer);
  timer = setTimeout(refresh, 250);
});

for (const id of sessionStorage.getItem("open")?.split(" ") ?? []) document.getElementById(id)?.setAttribute("open", "");
addEventListener("pagehide", () => {
  sessionStorage.setItem("open", [...document.querySelectorAll("details[open]")].map((row) => row.id).join(" "));
});

timer = setTimeout(refresh, period);
