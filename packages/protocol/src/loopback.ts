/** Whether what is sent to this host stays on the machine. An IPv6 address may have its brackets. */
export function isLoopback(host: string): boolean {
  return /^(localhost|127(\.\d+){3}|::1|\[::1\])$/i.test(host);
}
