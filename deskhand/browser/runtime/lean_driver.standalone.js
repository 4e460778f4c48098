// Runs in Playwright's driver. V8 would let the garbage of past runs double the process before collecting it.
const MOST_GARBAGE = 8 << 20;
const used = () => process.memoryUsage().heapUsed;
let live = 0;
setInterval(() => {
  if (used() < live + MOST_GARBAGE) return;
  // In this process alone, with no port. The flag --expose-gc would slow each start.
  const session = new (require("node:inspector").Session)();
  session.connect();
  session.post("HeapProfiler.collectGarbage", () => {
    live = used();
    setImmediate(() => session.disconnect());
  });
}, 5000).unref();
