// Runs the WebAssembly build of Perfetto's trace processor, which expects to be a web worker.
// Usage: node perfetto.js FOLDER. Reads RPC requests from stdin, and writes the replies to stdout.
const fs = require("fs");
const path = require("path");
const vm = require("vm");

const folder = process.argv[2];

class FileRequest {
  open(_method, name) {
    this.response = fs.readFileSync(path.join(folder, name));
  }
  send() {}
}

const worker = vm.createContext({
  XMLHttpRequest: FileRequest,
  WorkerGlobalScope: class {},
  location: { href: "" },
  console: new console.Console(process.stderr),
  crypto: require("crypto").webcrypto,
  Uint8Array,
  TextDecoder,
  performance,
  setTimeout,
});
worker.self = worker;
vm.runInContext(fs.readFileSync(path.join(folder, "engine_bundle.js"), "utf8"), worker);

const port = { postMessage: (reply) => process.stdout.write(reply) };
worker.onmessage({ data: port });
// The engine is ready one tick later.
setTimeout(() => port.onmessage({ data: fs.readFileSync(0) }));
