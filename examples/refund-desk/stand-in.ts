import type { Conversation, Json, StandInReply } from "rienda";

// Simple rules in place of a language model. Like the agent, they know no refund policy.

interface Ticket {
  id: string;
  email: string | undefined;
  text: string;
}

interface Seen {
  purchases?: { id: string }[];
  amountUSD?: number;
  duplicate?: boolean;
  error?: { code: string };
  result?: Seen;
}

const EMAIL = /[\w.+-]+@[\w-]+(\.[\w-]+)+/;

/** Reads the inbox's JSON, or plain text in which each ticket starts with its id. */
function ticketsIn(input: string): Ticket[] {
  try {
    const inbox: unknown = JSON.parse(input);
    const tickets = [Object(inbox).tickets ?? inbox].flat() as Ticket[];
    if (tickets.every(({ id, text }) => id && typeof text === "string")) return tickets;
  } catch {
    // It is plain text.
  }
  const pieces = input.split(/(?=\bTK-\d+)/).filter((piece) => /^TK-\d+/.test(piece));
  return (pieces.length > 0 ? pieces : [input]).map((text) => ({
    id: /^TK-\d+/.exec(text)?.[0] ?? "Ticket",
    email: EMAIL.exec(text)?.[0],
    text,
  }));
}

function outcome(purchaseId: string, observed: Seen): string {
  // A result comes wrapped when a reviewer left a note, and when it is a duplicate.
  const { error, duplicate, amountUSD, result } = observed;
  if (duplicate) return `la compra ${purchaseId} ya estaba reembolsada; no se ha repetido el pago.`;
  if (result) return outcome(purchaseId, result);
  if (!error)
    return `hemos reembolsado ${amountUSD === undefined ? "el importe" : `${amountUSD.toFixed(2)} USD`} de la compra ${purchaseId}.`;
  if (error.code === "rejected" || error.code === "denied")
    return `el reembolso de la compra ${purchaseId} ha sido rechazado.`;
  return `no se ha podido reembolsar la compra ${purchaseId}.`;
}

export default function standIn({ messages: [input = ""], calls }: Conversation): StandInReply {
  const tickets = ticketsIn(input);
  const seen = (tool: string, field: string, value: Json): Seen | undefined => {
    const call = calls.find((candidate) => candidate.tool === tool && candidate.args[field] === value);
    return call && (Object(call.observation) as Seen);
  };

  const emails = new Set(tickets.flatMap(({ email }) => (email && !seen("findPurchase", "email", email) ? email : [])));
  if (emails.size > 0) return { calls: [...emails].map((email) => ({ tool: "findPurchase", args: { email } })) };

  const requests = tickets.map((ticket) => ({
    ...ticket,
    purchaseId:
      /\bP-\d+\b/.exec(ticket.text)?.[0] ?? seen("findPurchase", "email", ticket.email ?? null)?.purchases?.[0]?.id,
  }));
  const refunds = requests.flatMap(({ id, purchaseId }) =>
    purchaseId && !seen("issueRefund", "purchaseId", purchaseId)
      ? { tool: "issueRefund", args: { purchaseId, reason: `El cliente pide el reembolso en el ticket ${id}.` } }
      : [],
  );
  if (refunds.length > 0) return { calls: refunds };

  const lines = requests.map(({ id, purchaseId }) =>
    purchaseId
      ? `${id}: ${outcome(purchaseId, seen("issueRefund", "purchaseId", purchaseId) ?? {})}`
      : `${id}: no hemos encontrado ninguna compra que reembolsar.`,
  );
  return { text: lines.join("\n") };
}
