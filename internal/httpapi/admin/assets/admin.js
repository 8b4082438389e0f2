// Every page works without this script. It fetches the page again, on a timer
// or as a form is typed in, and swaps in the parts marked data-live.

import { addressOf, keepDraft, replaceEntry } from "./drafts.js";

const typingPause = 250;
const fetchTimeout = 20000;
const pauseButton = document.getElementById("pause");
const liveParts = (page) => page.querySelectorAll("[data-live]");
// What the server last sent for each part, so that one which has not changed is left alone.
const sent = new Map([...liveParts(document)].map((part) => [part.id, part.innerHTML]));

function swap(part, fresh) {
  const focused = part.contains(document.activeElement) ? document.activeElement : null;
  const scrolled = part.querySelector(".scroll")?.scrollTop;
  const folds = [...part.querySelectorAll("details[id]")];
  sent.set(part.id, fresh.innerHTML);
  part.replaceChildren(...fresh.childNodes);
  for (const fold of folds) document.getElementById(fold.id)?.toggleAttribute("open", fold.open);
  if (scrolled) part.querySelector(".scroll")?.scrollTo(0, scrolled);
  if (focused) {
    const same = (link) => link.getAttribute("href") === focused.getAttribute("href");
    (document.getElementById(focused.id) ?? [...part.querySelectorAll("a")].find(same))?.focus({ preventScroll: true });
  }
}

let latest;

// update shows the page at url, unless a later call overtakes it. Parts for which keep returns true stay as they are.
async function update(url, keep = () => false) {
  latest?.abort();
  const request = (latest = new AbortController());
  const page = await fetch(url, { headers: { "Kindsync-Refresh": "1" }, signal: AbortSignal.any([request.signal, AbortSignal.timeout(fetchTimeout)]) })
    .then((reply) => reply.text())
    .then((html) => new DOMParser().parseFromString(html, "text/html"), () => null);
  if (request.signal.aborted) return;
  const parts = page ? liveParts(page) : [];
  const refusal = page?.querySelector("[role=alert] strong")?.textContent;
  const offline = document.getElementById("offline");
  offline.hidden = parts.length > 0;
  offline.textContent = `${refusal ?? "The service is not answering"}, so this page may be out of date.`;
  if (parts.length === 0) return;
  const changed = [...parts].filter((fresh) => sent.get(fresh.id) !== fresh.innerHTML);
  const free = changed.filter((fresh) => !keep(document.getElementById(fresh.id)));
  for (const fresh of free) swap(document.getElementById(fresh.id), fresh);
  // A part that was kept still needs a later refresh, even if the run has ended.
  if (free.length === changed.length) document.body.dataset.refresh = page.body.dataset.refresh;
}

const isPaused = () => sessionStorage.getItem("paused") === "true";
const isSelected = (part) => !getSelection().isCollapsed && getSelection().containsNode(part, true);
let timer;

function schedule() {
  const interval = Number(document.body.dataset.refresh);
  pauseButton.hidden = !interval;
  pauseButton.textContent = isPaused() ? "Resume updates" : "Pause updates";
  clearTimeout(timer);
  if (interval) timer = setTimeout(refresh, interval);
}

// A hidden tab asks for nothing, since every refresh is billed reads.
async function refresh() {
  if (Number(document.body.dataset.refresh) && !isPaused() && !document.hidden) await update(location.href, isSelected);
  schedule();
}

pauseButton.addEventListener("click", () => {
  sessionStorage.setItem("paused", !isPaused());
  refresh();
});
document.addEventListener("visibilitychange", refresh);
schedule();

// Take the notice out of the address, so that a reload does not repeat it. Replacing the entry also turns a POST into a GET.
const address = new URL(location);
address.search = address.search.replace(/[?&]done=[^&]*$/, "");
replaceEntry(history.state, address);
document.querySelectorAll("form[data-draft]").forEach(keepDraft);

// Enter would press a form's first button, whichever part of it is being typed in.
document.addEventListener("keydown", (event) => {
  const button = event.key === "Enter" && event.target.matches("input") && event.target.closest("[data-enter]")?.dataset.enter;
  if (!button) return;
  event.preventDefault();
  document.getElementById(button).click();
});

const form = document.querySelector("form[data-preview]");
if (form) {
  const preview = document.getElementById("preview");
  const remember = () => replaceEntry(null, addressOf(form));
  let typing;
  if ("posted" in document.body.dataset) remember();
  form.addEventListener("input", () => {
    remember();
    preview.ariaBusy = "true";
    latest?.abort();
    clearTimeout(typing);
    const mine = (typing = setTimeout(async () => {
      await update(`${form.getAttribute("action")}?${new URLSearchParams(new FormData(form))}`);
      remember();
      if (mine === typing) preview.ariaBusy = "false";
    }, typingPause));
  });
}

// A second click must not start a second run.
document.addEventListener("submit", (event) => {
  if (event.target.ariaBusy === "true") event.preventDefault();
  event.target.ariaBusy = "true";
  setTimeout(() => (event.target.ariaBusy = "false"), 3000);
});

addEventListener("pageshow", () => document.querySelectorAll("form").forEach((shown) => (shown.ariaBusy = "false")));

document.documentElement.classList.toggle("can-copy", Boolean(navigator.clipboard));
document.addEventListener("click", async ({ target }) => {
  if (!target.matches(".copy")) return;
  target.textContent = await navigator.clipboard.writeText(target.previousElementSibling.textContent).then(() => "Copied", () => "Not allowed");
  setTimeout(() => (target.textContent = "Copy"), 1500);
});
