// Whether what is shown is current: the servers' health, the figures' age, and what has gone wrong.

import { addressOf, readState } from "address";
import { byId, element, tag } from "dom";
import { quoted } from "names";

// A state's tag, and what the reader should know of it.
const HEALTH = {
  serving: ["well", "serving"],
  down: ["failing", "not answering"],
  not_ready: ["ailing", "starting or stopping"],
  no_writes: ["failing", "cannot store", "Selects go on, and writes fail."],
  unreadable_bandit: ["ailing", "cannot read a bandit", "Its log says which."],
};
const PERIODS = JSON.parse(byId("periods").textContent);

export function ago(seconds) {
  const [unit, length] = seconds < 100 ? ["s", 1] : seconds < 6000 ? ["min", 60] : ["h", 3600];
  return seconds < 5 ? "just now" : `${Math.round(seconds / length)} ${unit} ago`;
}

export function liveBar({ servers, age, paused, togglePause }, bandit) {
  const server = ([address, health]) =>
    element("li", {}, [health && !paused && tag(...HEALTH[health]), address]);
  return [
    element("ul", { id: "servers", "aria-label": "Servers" }, Object.entries(servers).map(server)),
    age !== null && element("span", { id: "age" }, `${paused ? "Paused. " : ""}Updated ${ago(age)}`),
    bandit !== null && periods(bandit),
    element("button", { id: "pause", onclick: togglePause }, paused ? "Resume" : "Pause"),
  ];
}

// Each leads to the top of the page, with the same search and order.
function periods(bandit) {
  const chosen = new URLSearchParams(location.search).get("last") ?? "";
  const links = PERIODS.map(([last, text]) => {
    const query = new URLSearchParams(last ? { bandit, last } : { bandit });
    const href = `?${query}${addressOf({ ...readState(), view: null })}`;
    return element("a", { href, "aria-current": last === chosen && "page" }, text);
  });
  return element("nav", { id: "period", "aria-label": "Time covered" }, links);
}

export function trouble(status, bandit) {
  const [title, detail] = (!status.paused && whatIsWrong(status, bandit)) || [];
  if (!title) return status.age === null && element("p", { class: "empty" }, "Reading…");
  return element("p", { class: "empty wrong" }, [
    element("strong", {}, title),
    ` ${detail} `,
    // It changes by the second, and a screen reader would say it each time.
    status.age !== null &&
      element("span", { "aria-hidden": "true" }, `These figures were updated ${ago(status.age)}.`),
  ]);
}

function whatIsWrong({ unreachable, servers, error, missing, age }, bandit) {
  const states = Object.values(servers);
  if (unreachable) return ["The dashboard's process is not answering.", "Still trying."];
  if (states.length && states.every((health) => health === "down"))
    return [`${states.length > 1 ? "No server is" : "The server is not"} answering.`, "Still trying."];
  if (error) return ["The figures cannot be read:", `${error.replace(/\.$/, "")}.`];
  if (missing && age !== null) return [`${quoted(bandit)} has been deleted.`, ""];
  if (missing) return [`There is no bandit ${quoted(bandit)}.`, "It will show here once it is made."];
  const [address, health] = Object.entries(servers).find(([, each]) => HEALTH[each]?.[2]) ?? [];
  return address && [`${address} ${HEALTH[health][1]}.`, HEALTH[health][2]];
}
