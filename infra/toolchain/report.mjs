/**
 * Writes to stderr, because stdout belongs to the command and may be piped.
 * @param {string} message
 */
export function say(message) {
  process.stderr.write(`rienda: ${message}\n`);
}

export class SetupError extends Error {
  /** @override */
  name = "SetupError";
  code = "setup_failed";
  retryable = false;

  /**
   * @param {string} message
   * @param {string} remedy
   */
  constructor(message, remedy) {
    super(message);
    this.remedy = remedy;
  }
}

export class SetupInterrupted extends SetupError {
  /** @param {NodeJS.Signals} signal */
  constructor(signal) {
    super(`Set-up was stopped by ${signal}.`, "Run the command again to finish it.");
    this.signal = signal;
  }
}
