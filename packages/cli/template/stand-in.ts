import type { Conversation, StandInReply } from "rienda";

// `rienda dev` uses these rules in place of a model until RIENDA_MODEL is set.
export default function standIn({ messages: [text = ""], calls: [listing, adding] }: Conversation): StandInReply {
  if (!listing) return { calls: [{ tool: "listNotes", args: {} }] };
  if (Array.isArray(listing.observation) && listing.observation.includes(text))
    return { text: "That note is already on the list." };
  if (!adding) return { calls: [{ tool: "addNote", args: { text } }] };
  return { text: "error" in Object(adding.observation) ? "The note was not added." : `Added the note "${text}".` };
}
