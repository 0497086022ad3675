// The container has no network. This listens inside it, and carries each connection over stdin and
// stdout to relay.py, which describes the frames.
"use strict";
const fs = require("node:fs");
const net = require("node:net");

const [LISTEN, OPEN, DATA, TAKEN, END, CLOSE] = [0, 1, 2, 3, 4, 5];
const HEADER = 9;
const WINDOW = 16;

const streams = new Map();
let lastId = 0;

function send(kind, id, payload = Buffer.alloc(0)) {
  const header = Buffer.alloc(HEADER);
  header.writeUInt8(kind, 0);
  header.writeUInt32BE(id, 1);
  header.writeUInt32BE(payload.length, 5);
  process.stdout.write(Buffer.concat([header, payload]));
}

function accept(socket, address) {
  const id = ++lastId;
  const stream = { socket, unconfirmed: 0 };
  streams.set(id, stream);
  send(OPEN, id, Buffer.from(address));
  socket.on("data", (data) => {
    send(DATA, id, data);
    if (++stream.unconfirmed >= WINDOW) socket.pause();
  });
  socket.on("end", () => send(END, id));
  socket.on("error", () => {});
  socket.on("close", (failed) => {
    streams.delete(id);
    if (failed || !socket.readableEnded) send(CLOSE, id);
  });
}

function listen(id, address) {
  const server = net.createServer({ allowHalfOpen: true, noDelay: true }, (socket) => accept(socket, address));
  server.on("error", (error) => send(LISTEN, id, Buffer.from(error.message)));
  const ready = () => send(LISTEN, id);
  if (address.startsWith("/")) {
    fs.rmSync(address, { force: true });
    server.listen({ path: address, readableAll: true, writableAll: true }, ready);
  } else {
    server.listen({ host: "127.0.0.1", port: Number(address) }, ready);
  }
}

function receive(kind, id, payload) {
  if (kind === LISTEN) return listen(id, payload.toString());
  const stream = streams.get(id);
  if (!stream) return;
  if (kind === DATA) stream.socket.write(payload, () => send(TAKEN, id));
  else if (kind === TAKEN && --stream.unconfirmed < WINDOW) stream.socket.resume();
  else if (kind === END) stream.socket.end();
  else if (kind === CLOSE) stream.socket.destroySoon();
}

let unread = Buffer.alloc(0);
process.stdin.on("data", (data) => {
  unread = Buffer.concat([unread, data]);
  while (unread.length >= HEADER && unread.length >= HEADER + unread.readUInt32BE(5)) {
    const end = HEADER + unread.readUInt32BE(5);
    receive(unread.readUInt8(0), unread.readUInt32BE(1), unread.subarray(HEADER, end));
    unread = unread.subarray(end);
  }
});
process.stdin.on("end", () => process.exit(0));
