import { Stack } from "@mantine/core";
import type { ReactNode } from "react";

/** Ctrl-Enter submits it from a field of many lines, and Escape cancels it. */
export function Form({
  onSubmit,
  onCancel,
  children,
}: {
  onSubmit: () => void;
  onCancel?: () => void;
  children: ReactNode;
}): ReactNode {
  return (
    <form
      onSubmit={(event) => {
        event.preventDefault();
        onSubmit();
      }}
      onKeyDown={({ key, ctrlKey, metaKey, currentTarget }) => {
        if (key === "Escape") onCancel?.();
        // Through the button, which is disabled while the form is invalid or being sent.
        if (key === "Enter" && (ctrlKey || metaKey)) currentTarget.querySelector<HTMLElement>("[type=submit]")?.click();
      }}
    >
      <Stack gap="sm">{children}</Stack>
    </form>
  );
}
