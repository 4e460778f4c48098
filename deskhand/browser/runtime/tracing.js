// Tells the tracer whether the page holds a secret that a trace would record.

/** A trace copies each field's value, and a code that is split over several fields cannot be scrubbed. */
function isUnsafeToTrace() {
  return showsPasswordField() || [...secretFields].some((field) => field.isConnected);
}

expose({ isUnsafeToTrace });
