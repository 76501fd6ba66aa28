import { useSyncExternalStore } from "react";

// The key lives in sessionStorage: it survives a reload, and goes when the tab closes.
const ITEM = "rienda-key";
const listeners = new Set<() => void>();

export function currentKey(): string | null {
  return sessionStorage.getItem(ITEM);
}

export function setKey(key: string | null): void {
  if (key === currentKey()) return;
  if (key === null) sessionStorage.removeItem(ITEM);
  else sessionStorage.setItem(ITEM, key);
  for (const listener of listeners) listener();
}

export function onKeyChange(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

export function useKey(): string | null {
  return useSyncExternalStore(onKeyChange, currentKey);
}

/** A sign-in link has its key in the fragment, which browsers send to no server. */
export function adoptLinkedKey(): void {
  const key = new URLSearchParams(location.hash.slice(1)).get("key");
  if (!key) return;
  history.replaceState(null, "", location.pathname + location.search);
  setKey(key);
}
