// Runs before each page's own scripts, and tells the driver what the page shows.
(() => {
  const MOST_WIDGETS = 3000;
  const MOST_OPTIONS = 30;
  const BUTTON_TYPES = ["submit", "button", "reset", "image"];
  /** Kinds of widget, each with the elements that are one. The first match counts. */
  const KINDS = [
    ["passing", "progress, [role=progressbar], [role=status], [role=alert], [role=timer], [role=tooltip], .toast, .snackbar, .spinner, .messagelist, input[type=file]"],
    ["dialog", "dialog, [role=dialog], [role=alertdialog], [aria-modal=true], :popover-open"],
    ["toggle", "input[type=checkbox], input[type=radio], [role=checkbox], [role=switch], [role=radio]"],
    ["slider", "input[type=range]"],
    ["button", `a[href], button, summary, [role=button], [role=link], [role=tab], [role=menuitem], [role=option], ${BUTTON_TYPES.map((type) => `input[type=${type}]`)}`],
    ["field", "input, textarea, [contenteditable=''], [contenteditable=true]"],
    ["choice", "select"],
    ["canvas", "canvas"],
    ["image", "img, svg"],
  ];

  /** @type {Element[]} The elements of the last look, by their place in it. */
  let elements = [];
  let freezes = 0;
  document.addEventListener("freeze", () => freezes++);

  // The browser cannot intercept a WebSocket's messages, so those that follow a gesture are dropped here.
  let stopsSocketMessages = false;
  let wasSocketStopped = false;
  const stopSocketMessages = () => (stopsSocketMessages = true);
  const send = WebSocket.prototype.send;
  /** @param {Parameters<WebSocket["send"]>[0]} message */
  WebSocket.prototype.send = function (message) {
    if (stopsSocketMessages) wasSocketStopped = true;
    else send.call(this, message);
  };

  /** @param {string | null | undefined} text */
  const tidy = (text) => (text ?? "").replace(/\s+/g, " ").trim().toWellFormed();

  /** @param {Element} element In the CSS pixels of the screen, whatever the page's scale. */
  function box(element) {
    const { offsetLeft = 0, offsetTop = 0, scale = 1 } = visualViewport ?? {};
    const { left, top, right, bottom } = element.getBoundingClientRect();
    return [left - offsetLeft, top - offsetTop, right - offsetLeft, bottom - offsetTop].map((edge) => Math.round(edge * scale));
  }

  /** @param {Element} element As it is rendered: through shadow roots and slots. */
  function children(element) {
    const slotted = element instanceof HTMLSlotElement ? element.assignedNodes() : [];
    return slotted.length ? slotted : [...(element.shadowRoot ?? element).childNodes];
  }

  /** @param {Element} element @param {CSSStyleDeclaration} style @param {boolean} isInPointer */
  function kindOf(element, style, isInPointer) {
    const kind = KINDS.find(([, selector]) => element.matches(selector))?.[0];
    const isPointed = style.cursor === "pointer" && !isInPointer && !(element instanceof HTMLLabelElement && element.control?.checkVisibility());
    if (isPointed && (!kind || kind === "image")) return "button";
    if (kind) return kind;
    if (/auto|scroll/.test(style.overflowY) && element.scrollHeight > element.clientHeight + 8) return "list";
    if (ownText(element)) return "text";
    return element.matches("li, tr, article, [role=listitem], [role=row], ul, ol, table, form") ? "group" : undefined;
  }

  /** @param {Element} element */
  const ownText = (element) => tidy(children(element).map((node) => (node instanceof Text ? node.data : " ")).join(""));

  /** @param {Element} element @param {string} kind */
  function textOf(element, kind) {
    if (element instanceof HTMLSelectElement) return element.multiple || element.size > 1 ? "" : tidy(element.selectedOptions[0]?.text);
    if (element instanceof HTMLInputElement && element.type === "password") return "•".repeat(element.value.length);
    if (element instanceof HTMLInputElement || element instanceof HTMLTextAreaElement) return kind === "toggle" ? "" : element.value.toWellFormed();
    if (["button", "field", "toggle"].includes(kind) && element instanceof HTMLElement) return tidy(element.innerText);
    return kind === "text" ? ownText(element) : "";
  }

  /** @param {Element} element */
  function describe(element) {
    const label = /** @type {HTMLInputElement} */ (element).labels?.[0];
    const attributes = ["aria-label", "placeholder", "title", "alt"].map((name) => element.getAttribute(name));
    const image = element.querySelector(":scope > img")?.getAttribute("alt");
    return [label && ownText(label), ...attributes, image].map(tidy).find(Boolean) ?? "";
  }

  /** @param {Element} element @param {string} kind Whether tapping it, or Enter in it, posts a form. */
  function sends(element, kind) {
    const control = /** @type {HTMLInputElement} */ (element);
    const method = element.getAttribute("formmethod") ?? control.form?.getAttribute("method");
    return method?.toLowerCase() === "post" && (kind === "field" || ["submit", "image"].includes(control.type));
  }

  /** @param {Element} element @param {string} kind @param {number} parent */
  function widget(element, kind, parent) {
    const control = /** @type {HTMLInputElement} */ (element);
    const link = element instanceof HTMLAnchorElement && element.protocol !== "javascript:" && element.getAttribute("href") !== "#" ? element : undefined;
    const options = element instanceof HTMLSelectElement ? [...element.options].filter((option) => !option.selected && !option.disabled && option.value) : [];
    // An id that a framework has numbered is another one tomorrow.
    const id = [element.getAttribute("id"), element.getAttribute("name")].find((name) => name && !/\d{3}|^[:«_]r/.test(name));
    const isMarked = (/** @type {string[]} */ ...names) => names.some((name) => element.getAttribute(`aria-${name}`) === "true");
    return {
      kind,
      parent,
      class: element.localName,
      id: tidy(id),
      text: textOf(element, kind),
      description: describe(element) || (kind === "button" && !tidy(element.textContent) ? tidy(element.classList[0]) : ""),
      bounds: box(element),
      isClickable: kind === "button" || kind === "toggle",
      isChecked: control.checked === true || isMarked("checked", "pressed"),
      isSelected: isMarked("selected"),
      isDisabled: element.matches(":disabled, input[readonly], textarea[readonly]") || isMarked("disabled"),
      isFocused: element.matches(":focus"),
      isPassword: control.type === "password",
      isScrollable: kind === "list",
      isRow: element.matches("li, tr, article, [role=listitem], [role=row]"),
      sends: sends(element, kind),
      leaves: !!link?.href && (link.origin !== location.origin || link.hasAttribute("download")),
      link: link?.href ? link.pathname + link.search + link.hash : "",
      input: kind === "field" ? [element.getAttribute("inputmode"), control.type].find(Boolean) ?? "" : "",
      options: options.slice(0, MOST_OPTIONS).map((option) => tidy(option.text)),
      offset: kind === "list" ? Math.round(element.scrollTop) : null,
    };
  }

  function look() {
    const page = document.scrollingElement ?? document.documentElement;
    const { pageTop = 0, scale = 1, width = 0, height = 0 } = visualViewport ?? {};
    const bounds = [0, 0, Math.round(width * scale), Math.round(height * scale)];
    /** @type {object[]} */
    const widgets = [{ kind: "list", class: "page", bounds, isScrollable: page.scrollHeight > height + 8, offset: Math.round(pageTop * scale) }];
    elements = [page];
    /** @param {Element} element @param {object} seen */
    const add = (element, seen) => (elements.push(element), widgets.push(seen) - 1);
    /** @param {Element} element @param {number} parent @param {boolean} isInPointer */
    function visit(element, parent, isInPointer) {
      const style = getComputedStyle(element);
      const isShown = style.display === "contents" || element.checkVisibility({ visibilityProperty: true });
      // A checkbox is often clear, over a drawn one.
      const isClear = style.opacity === "0" && !(element instanceof HTMLInputElement);
      if (!isShown || isClear || widgets.length >= MOST_WIDGETS) return;
      const { left, right, width, height } = element.getBoundingClientRect();
      const hasRoom = width > 1 && height > 1 && right + scrollX > 0 && left < Math.max(page.scrollWidth, innerWidth);
      const kind = hasRoom ? kindOf(element, style, isInPointer) : undefined;
      const own = kind ? add(element, widget(element, kind, parent)) : parent;
      if (element instanceof HTMLSelectElement && kind && (element.multiple || element.size > 1)) {
        for (const option of [...element.options].slice(0, MOST_OPTIONS)) {
          add(option, { kind: "text", class: "option", parent: own, text: tidy(option.text), isSelected: option.selected, bounds: box(element) });
        }
      }
      const holdsMore = !kind || ["dialog", "list", "text", "group"].includes(kind) || (kind === "button" && element.querySelector("input, a, button"));
      for (const child of holdsMore ? children(element) : []) {
        if (child instanceof Element) visit(child, own, style.cursor === "pointer");
      }
    }
    if (document.body) visit(document.body, 0, false);
    return { url: location.href, html: document.documentElement.outerHTML.toWellFormed(), widgets, wasSocketStopped };
  }

  /** Brings a widget into view, and gives its box as input events count it. Nothing if something else is over it.
   * @param {number} index */
  function aim(index) {
    const element = elements[index];
    const { offsetLeft = 0, offsetTop = 0 } = visualViewport ?? {};
    const reach = () => {
      // A link that wraps has nothing in the middle of its whole box.
      const { left, top, right, bottom } = element.getClientRects()[0] ?? element.getBoundingClientRect();
      const root = /** @type {Document} */ (element.getRootNode());
      const hit = root.elementFromPoint?.((left + right) / 2, (top + bottom) / 2);
      const isFree = hit && (element.contains(hit) || hit.closest("label")?.control === element);
      return isFree ? [left - offsetLeft, top - offsetTop, right - offsetLeft, bottom - offsetTop].map(Math.round) : null;
    };
    if (!reach()) element.scrollIntoView({ block: "center", inline: "nearest", behavior: "instant" });
    return reach();
  }

  /** @param {Element} element */
  const announce = (element) => ["input", "change"].forEach((type) => element.dispatchEvent(new Event(type, { bubbles: true })));

  /** For pickers and sliders, which take no keys. The prototype's setter gets past React's.
   * @param {number} index @param {string} value */
  function set(index, value) {
    Reflect.set(HTMLInputElement.prototype, "value", value, elements[index]);
    announce(elements[index]);
  }

  /** @param {number} index @param {string} text */
  function choose(index, text) {
    const select = elements[index];
    const option = select instanceof HTMLSelectElement && [...select.options].find((option) => tidy(option.text) === text);
    if (!option) return false;
    option.selected = true;
    announce(select);
    return true;
  }

  /** @param {number} index @param {number} screens @returns {boolean} Whether it moved. */
  function scroll(index, screens) {
    const [element, from] = [elements[index], elements[index].scrollTop];
    element.scrollBy({ top: screens * element.clientHeight, behavior: "instant" });
    return element.scrollTop !== from;
  }

  /** Until the page has been still for a moment, or has shown that it never is. */
  async function settle() {
    let changed = performance.now();
    const observer = new MutationObserver(() => (changed = performance.now()));
    observer.observe(document, { subtree: true, childList: true, characterData: true, attributes: true });
    const isEnding = (/** @type {Animation} */ animation) => animation.playState === "running" && animation.effect?.getComputedTiming().endTime !== Infinity;
    for (let turn = 0; turn < 50 && (performance.now() - changed < 60 || document.getAnimations().some(isEnding)); turn++) {
      await new Promise((resolve) => setTimeout(resolve, 30));
    }
    observer.disconnect();
  }

  /** @param {number} index */
  const focus = (index) => /** @type {HTMLElement} */ (elements[index]).focus();
  const born = performance.timeOrigin;
  Object.assign(globalThis, { throngProbe: { look, aim, focus, set, choose, scroll, settle, stopSocketMessages, born, freezes: () => freezes } });
})();
