import type { Conversation, StandInReply } from "rienda";

// Simple rules in place of a language model: an address means a notice, a date a count, and anything else a greeting.
export default function standIn({ messages: [text = ""], calls: [made] }: Conversation): StandInReply {
  if (made) return { text: `${made.tool} respondió ${JSON.stringify(made.observation)}.` };
  const para = /\S+@[\w.-]*\w/.exec(text)?.[0];
  if (para) return { calls: [{ tool: "enviar_aviso", args: { para, texto: text } }] };
  const fecha = /\d{4}-\d\d-\d\d/.exec(text)?.[0];
  if (fecha) return { calls: [{ tool: "dias_hasta", args: { fecha } }] };
  return { calls: [{ tool: "saludar", args: { nombre: text.split(" ").at(-1) ?? text } }] };
}
