// The language of the page's own words. An element with data-text="key" shows that message.

import { MESSAGES } from "editor/messages.js";

let language = "en";

/** The first of the wanted languages, such as "kk-KZ", that the page has. */
export function chooseLanguage(wanted) {
  language = wanted.map((tag) => tag?.split("-")[0]).find((code) => Object.hasOwn(MESSAGES, code)) ?? "en";
  document.documentElement.lang = language;
  for (const element of document.querySelectorAll("[data-text]")) element.textContent = message(element.dataset.text);
  for (const element of document.querySelectorAll("[data-label]")) element.ariaLabel = message(element.dataset.label);
  return language;
}

/** `values` fill the message's {names}. */
export function message(key, values = {}) {
  return MESSAGES[language][key].replace(/\{(\w+)\}/g, (_, name) => values[name]);
}
