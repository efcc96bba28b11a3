// Calls a server through Connect's own client:  node connect_node.mjs URL DESCRIPTOR_SET
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

const require = createRequire(new URL("../../../examples/node/", import.meta.url));
const { createFileRegistry, fromBinary } = require("@bufbuild/protobuf");
const { FileDescriptorSetSchema } = require("@bufbuild/protobuf/wkt");
const { createClient } = require("@connectrpc/connect");
const { compressionGzip, createConnectTransport } = require("@connectrpc/connect-node");

const [baseUrl, descriptors] = process.argv.slice(2);
const registry = createFileRegistry(fromBinary(FileDescriptorSetSchema, readFileSync(descriptors)));

for (const useBinaryFormat of [false, true]) {
  const transport = createConnectTransport({
    baseUrl,
    httpVersion: "1.1",
    useBinaryFormat,
    sendCompression: compressionGzip,
    compressMinBytes: 50,
    defaultTimeoutMs: 60_000,
    jsonOptions: { ignoreUnknownFields: false },
  });
  const client = createClient(registry.getService("betabucket.v1.BanditService"), transport);
  const { arm, id } = await client.select({ bandit: "feed", candidates: { names: ["b"] } });
  const { status } = await client.update({ bandit: "feed", id, reward: 1 });
  const { arms } = await client.listArms({ bandit: "feed" });
  const error = await client.update({ bandit: "feed", id, reward: 2 }).catch((error) => error);
  const [detail] = error.findDetails(registry.getMessage("betabucket.v1.ErrorDetail"));
  console.log(arm, status, arms[1].trials, error.code, detail.field);
}
