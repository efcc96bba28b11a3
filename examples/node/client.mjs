// Calls betabucket with nothing but its proto files:  npm ci && node client.mjs [HOST:PORT]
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

function call(method, request) {
  return new Promise((resolve, reject) => {
    service[method]({ bandit, ...request }, { deadline: Date.now() + 10_000 }, (error, reply) =>
      error ? reject(error) : resolve(reply),
    );
  });
}

try {
  await call("CreateBandit", { arms: ["a", "b", "c"] });

  const { arm, id } = await call("Select", { segment: "new" });
  const { status } = await call("Update", { id, reward: 1 });
  console.log(arm, status);

  // A batch is columns, both ways.
  const contexts = { segments: ["new", "returning", "returning"] };
  const { decisions } = await call("SelectBatch", { contexts });
  const { statuses } = await call("UpdateBatch", { ids: decisions.ids, rewards: [0, 1, 0] });
  console.log(decisions.arms, statuses);
} finally {
  service.close();
}
