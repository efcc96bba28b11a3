// Asks the dashboard's process for news, while the tab can be seen and the reader has not paused it.

const INTERVAL = 1000; // milliseconds, as are the next two
const FIRST_INTERVAL = 200; // until there are figures
const PATIENCE = 30_000;

// `takeFigures` gets each answer that has new ones. `drawStatus` gets, every second or so, the latest
// answer with `age` in seconds, `unreachable` if the process did not answer, `paused` and `togglePause`.
export function poll(takeFigures, drawStatus) {
  let latest = { servers: {} };
  let version = "";
  let readAt = null;
  let paused = false;

  async function ask() {
    const query = new URLSearchParams(location.search);
    query.set("held", version);
    const answer = await answerTo(query);
    latest = answer ?? { servers: {}, unreachable: true };
    if (paused || !answer) return;
    if (answer.figures || answer.rows) {
      await takeFigures(answer);
      version = answer.version ?? "";
    }
    if (answer.age != null) readAt = Date.now() - 1000 * answer.age;
  }

  function draw() {
    const age = readAt === null ? null : (Date.now() - readAt) / 1000;
    drawStatus({ ...latest, age, paused, togglePause });
  }

  function togglePause() {
    paused = !paused;
    draw();
  }

  async function repeat() {
    try {
      if (!document.hidden && !paused) await ask();
    } finally {
      draw();
      const isOpening = readAt === null && performance.now() < 10 * INTERVAL;
      setTimeout(repeat, isOpening ? FIRST_INTERVAL : INTERVAL);
    }
  }

  setInterval(draw, INTERVAL); // The figures age while an answer is awaited, too.
  addEventListener("hashchange", draw);
  draw();
  repeat();
}

async function answerTo(query) {
  try {
    const response = await fetch(`news?${query}`, { signal: AbortSignal.timeout(PATIENCE) });
    return await response.json();
  } catch {
    return null;
  }
}
