// Calls `betabucket serve --http 8080` with nothing to install:  node http.mjs [URL]
const url = process.argv[2] ?? "http://127.0.0.1:8080";
const bandit = "node-example";

// The server refuses a field that it does not know, and takes back a select that it answers late.
async function call(method, request, timeoutMs = 10_000) {
  const response = await fetch(`${url}/betabucket.v1.BanditService/${method}`, {
    method: "POST",
    headers: { "content-type": "application/json", "connect-timeout-ms": timeoutMs },
    body: JSON.stringify({ bandit, ...request }),
    // The server's deadline comes first, so that no reply is dropped on its way here.
    signal: AbortSignal.timeout(timeoutMs + 250),
  });
  const reply = await response.json();
  if (!response.ok) throw Object.assign(new Error(reply.message), { code: reply.code });
  return reply;
}

await call("CreateBandit", { arms: ["a", "b", "c"] });

const { arm, id } = await call("Select", { segment: "new", candidates: ["a", "b"] });
const { status } = await call("Update", { id, reward: 1 });
console.log(arm, status);

// A batch is columns, both ways.
const contexts = { segments: ["new", "returning", "returning"] };
const { decisions } = await call("SelectBatch", { contexts });
const { statuses } = await call("UpdateBatch", { ids: decisions.ids, rewards: [0, 1, 0] });
console.log(decisions.arms, statuses);
