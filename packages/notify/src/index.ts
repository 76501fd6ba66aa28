export * from "./slack-api.ts";
export * from "./slack-interaction.ts";
export * from "./slack-message.ts";
export * from "./webhook.ts";
