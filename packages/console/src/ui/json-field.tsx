import { Textarea, type TextareaProps } from "@mantine/core";
import type { ReactNode } from "react";
import { parseObject } from "./format.ts";

type Props = Omit<TextareaProps, "value" | "onChange"> & { value: string; onChange: (text: string) => void };

export function JsonField({ value, onChange, ...props }: Props): ReactNode {
  return (
    <Textarea
      autosize
      minRows={3}
      maxRows={18}
      spellCheck={false}
      autoCapitalize="off"
      classNames={{ input: "mono" }}
      value={value}
      onChange={(event) => onChange(event.target.value)}
      error={parseObject(value) ? undefined : "This is not a JSON object."}
      {...props}
    />
  );
}
