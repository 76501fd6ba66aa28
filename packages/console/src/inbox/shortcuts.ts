import { useHotkeys } from "@mantine/hooks";

function focusedCard(): HTMLElement | null {
  return document.activeElement?.closest<HTMLElement>(".request") ?? null;
}

function move(by: number): void {
  const cards = [...document.querySelectorAll<HTMLElement>(".request")];
  const current = focusedCard();
  cards[current ? cards.indexOf(current) + by : 0]?.focus();
}

function control(key: string): HTMLElement | null | undefined {
  return focusedCard()?.querySelector<HTMLElement>(`[data-shortcut=${key}]`);
}

export function useShortcuts(): void {
  useHotkeys([
    ["j", () => move(1)],
    ["k", () => move(-1)],
    // Only focuses: one stray key must never approve a payment.
    ["a", () => control("a")?.focus()],
    ["r", () => control("r")?.click()],
    ["e", () => control("e")?.click()],
  ]);
}
