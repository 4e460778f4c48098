/** A trace copies what each field holds, and a code split over boxes cannot be found there and scrubbed. */
function unfitForTrace() {
  return showsPasswordField() || [...secretFields].some((field) => field.isConnected);
}

expose({ unfitForTrace });
