// Users' names, which may be long, and alike in all but a few letters.

import { element, NARROW } from "dom";

// Up to twelve letters and digits, with the punctuation that follows.
const WORD = /[\p{L}\p{M}\p{N}]{1,12}[^\p{L}\p{M}\p{N}]{0,3}|[^]/gu;

// Left as they are, these marks would be unseen, or reverse the words after the name.
export const printable = (name) =>
  String(name).replace(
    /[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu,
    (mark) => `\\u${mark.charCodeAt().toString(16).padStart(4, "0")}`,
  );

export const quoted = (name) => `“${printable(name)}”`;
export const named = (name, shown = name) =>
  element("bdi", { title: shown !== name && name }, printable(shown));

// Returns a function that writes any of `names` in about `length` letters, and no two alike.
export function shortener(names, length = NARROW.matches ? 26 : 44) {
  const all = [...new Set(names.map(String))];
  const long = all.filter((name) => name.length > length);
  const spellings = long.map((name) => name.match(WORD));
  const telling = tellingWords(spellings);
  const short = new Map(
    long.map((name, place) => [name, abridged(spellings[place], telling[place], length)]),
  );
  const byText = Map.groupBy(all, (name) => short.get(name) ?? name);
  return (name) => {
    const text = short.get(String(name));
    return byText.get(text)?.length === 1 ? named(name, text) : named(name);
  };
}

// For each name, the places of the words at which it parts from another that began alike.
function tellingWords(spellings) {
  const tree = new Map();
  const forksOf = spellings.map((words) => {
    let fork = tree;
    return [...words, ""].map((word) => {
      const before = fork;
      if (!fork.has(word)) fork.set(word, new Map());
      fork = fork.get(word);
      return before;
    });
  });
  return forksOf.map((forks) =>
    forks.flatMap((fork, place) => (fork.size > 1 ? [Math.min(place, forks.length - 2)] : [])),
  );
}

// The telling words are kept. Then, while there is room, the one before each, and those at the ends.
function abridged(words, telling, length) {
  const kept = new Set(telling);
  const fromTheEnds = words.map((_, step) => (step % 2 ? words.length - (step + 1) / 2 : step / 2));
  let room = length - [...kept].map((place) => words[place]).join("").length;
  for (const place of [...telling.map((place) => Math.max(place - 1, 0)), ...fromTheEnds]) {
    if (kept.has(place)) continue;
    room -= words[place].length;
    if (room < 0 && kept.size) break;
    kept.add(place);
  }
  return words
    .map((word, place) => (kept.has(place) ? word : place === 0 || kept.has(place - 1) ? "…" : ""))
    .join("");
}
