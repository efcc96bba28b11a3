// Calls betabucket over gRPC, from its proto files:  npm ci && node client.mjs [HOST:PORT]
// http.mjs does the same with less.
import { randomUUID } from "node:crypto";
import { fileURLToPath } from "node:url";
import grpc from "@grpc/grpc-js";
import protoLoader from "@grpc/proto-loader";

const definition = protoLoader.loadSync("betabucket/v1/bandit_service.proto", {
  includeDirs: [fileURLToPath(new URL("../../protos", import.meta.url))],
  enums: String,
  defaults: true,
});
const { BanditService } = grpc.loadPackageDefinition(definition).betabucket.v1;
const address = process.argv[2] ?? "127.0.0.1:50051";
// gRPC obeys http_proxy and the like even for loopback.
const isLoopback = /^(localhost|127(\.\d+){3}|\[::1\]):/.test(address);
const service = new BanditService(address, grpc.credentials.createInsecure(), {
  "grpc.enable_http_proxy": isLoopback ? 0 : 1,
  "grpc.max_receive_message_length": 256 * 2 ** 20, // A large reply would not fit the usual 4 MiB.
});

const bandit = "node-example";

// The encoder silently drops a field that is misspelt, in snake_case or of the wrong shape.
function requireEncoded(given, encoded, path) {
  if (given === undefined || given === null) return;
  if (encoded === undefined) throw new TypeError(`${path} is not in the proto, as it is written`);
  if (typeof given !== "object") return;
  for (const [key, value] of Object.entries(given)) {
    requireEncoded(value, encoded?.[key], `${path}.${key}`);
  }
}

function call(method, fields, timeoutMs = 10_000) {
  const request = { bandit, ...fields };
  const { requestSerialize, requestDeserialize } = BanditService.service[method];
  requireEncoded(request, requestDeserialize(requestSerialize(request)), method);
  return new Promise((resolve, reject) => {
    service[method](request, { deadline: Date.now() + timeoutMs }, (error, reply) =>
      error ? reject(error) : resolve(reply),
    );
  });
}

// Under an attribution window a decision with no reward is a failure. The server takes back one that
// it answers late, but cannot know of a reply that is lost on its way here.
async function decide(method, fields, timeoutMs) {
  const requestId = randomUUID();
  const attempt = call(method, { ...fields, requestId }, timeoutMs);
  try {
    return await attempt;
  } catch (error) {
    call("Withdraw", { withdrawals: [{ requestId }] }).catch(console.error);
    throw error;
  }
}

try {
  await call("CreateBandit", { arms: ["a", "b", "c"] });

  const candidates = { names: ["a", "b"] };
  const { arm, id } = await decide("Select", { segment: "new", candidates });
  const { status } = await call("Update", { id, reward: 1 });
  console.log(arm, status);

  // A batch is columns, both ways.
  const contexts = { segments: ["new", "returning", "returning"] };
  const { decisions } = await decide("SelectBatch", { contexts });
  const { statuses } = await call("UpdateBatch", { ids: decisions.ids, rewards: [0, 1, 0] });
  console.log(decisions.arms, statuses);
} finally {
  service.close();
}
