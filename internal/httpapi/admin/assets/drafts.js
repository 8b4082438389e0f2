// What is typed into a form is kept in the tab's history entry, so that a reload or Back finds it.
// Replacing an entry also makes it a GET, which the browser can fetch again without asking.

export function replaceEntry(state, address) {
  try {
    history.replaceState(state, "", address);
  } catch {
    // Browsers limit how often this is called, and the next call catches up.
  }
}

// addressOf returns the address that shows a form as it is filled in.
export function addressOf(form) {
  return `${form.getAttribute("action")}?${new URLSearchParams([...new FormData(form)].filter(([, value]) => value))}`;
}

// A draft leaves out confirmations, which have to be given again, and controls whose values come from the address.
const isKept = (control) => control.name && !control.matches("button, [name=confirm], [name=overwrite], [name=replace], [data-addressed]");
const property = (control) => (control.type === "checkbox" ? "checked" : "value");

// keepDraft saves a form whose values do not belong in an address. It saves the hidden fields too, since they say which
// version the draft started from.
export function keepDraft(form) {
  const controls = [...form.elements].filter(isKept);
  // A parameter may have several controls.
  const keyOf = (control) => `${control.name} ${controls.filter(({ name }) => name === control.name).indexOf(control)}`;
  const draft = history.state?.draft ?? {};
  const save = () => {
    for (const control of controls) draft[keyOf(control)] = control[property(control)];
    replaceEntry({ draft }, form.getAttribute("action"));
  };
  if ("posted" in document.body.dataset) save();
  else if (history.state?.draft) form.querySelector("[data-restored]")?.removeAttribute("hidden");
  for (const control of controls) if (keyOf(control) in draft) control[property(control)] = draft[keyOf(control)];
  form.addEventListener("input", ({ target }) => {
    if (!isKept(target)) return;
    save();
    // An estimate or a preview is only of the form as it was sent.
    document.querySelector("[data-until-edited]")?.setAttribute("hidden", "");
  });
  form.addEventListener("submit", () => history.state?.draft && save());
  for (const link of form.querySelectorAll("[data-discard]")) link.addEventListener("click", () => replaceEntry(null));
}
