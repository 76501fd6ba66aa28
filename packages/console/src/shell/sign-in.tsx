import { Button, Center, Code, Paper, Stack, Text, TextInput, Title } from "@mantine/core";
import { useDocumentTitle, useInputState } from "@mantine/hooks";
import { useMutation } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { rienda } from "../api/client.ts";
import { setKey } from "../api/credential.ts";
import mark from "../mark.svg";
import { Form } from "../ui/form.tsx";
import { Failure } from "../ui/states.tsx";

export function SignIn(): ReactNode {
  useDocumentTitle("Sign in · Rienda");
  const [typed, setTyped] = useInputState("");
  const check = useMutation({
    mutationFn: async (key: string) => rienda(key).me(),
    onSuccess: (_caller, key) => setKey(key),
  });
  return (
    <Center component="main" mih="90dvh" p="md">
      <Paper p="xl" w={400}>
        <Stack>
          <img src={mark} alt="" width={36} height={36} />
          <Title>Sign in to Rienda</Title>
          <Form onSubmit={() => check.mutate(typed.trim())}>
            <TextInput
              label="API key"
              type="password"
              autoComplete="current-password"
              autoFocus
              value={typed}
              onChange={setTyped}
            />
            <Failure error={check.error} />
            <Button type="submit" loading={check.isPending} disabled={!typed.trim()}>
              Sign in
            </Button>
          </Form>
          <Text size="sm" c="dimmed">
            Ask an administrator for a key. Under <Code>rienda dev</Code>, open the link that it printed. The key is
            kept until this tab closes.
          </Text>
        </Stack>
      </Paper>
    </Center>
  );
}
