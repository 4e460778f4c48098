// An HTTP/2 site. /write resets the connection after taking the request; /count tells how many it took,
// WebSockets included.
const pem = require("fs").readFileSync(process.argv[2]);
const options = { key: pem, cert: pem, settings: { enableConnectProtocol: true } };
const worker = `new Promise((r) => (new WebSocket(location.origin + "/socket").onerror = r))
  .catch(() => {}).then(() => fetch(location.origin + "/count")).then(() => new BroadcastChannel("t").postMessage(1))`;
let taken = 0;
const sockets = new Set();
const server = require("http2").createSecureServer(options, (request, response) => {
  request.resume().on("end", () => {
    if (request.url === "/worker.js") return response.setHeader("content-type", "text/javascript"), response.end(worker);
    if (request.url !== "/write") return response.end(String(taken));
    taken += 1;
    for (const socket of sockets) socket.destroy();
  });
});
server.on("connect", (request) => {
  taken += 1;
  request.stream.respond({ ":status": 400 }, { endStream: true });
});
server.on("connection", (socket) => sockets.add(socket));
server.listen(0, "127.0.0.1", () => console.log(server.address().port));
process.stdin.resume().on("end", () => process.exit());
