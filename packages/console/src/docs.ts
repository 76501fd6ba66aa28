import "swagger-ui-dist/swagger-ui.css";
import { CONSOLE_HEADER } from "@rienda/protocol/session";
import type { SwaggerUIBundle } from "swagger-ui-dist";
// @ts-expect-error The package types only its index, which also loads a second bundle.
import bundle from "swagger-ui-dist/swagger-ui-es-bundle.js";
import { browserSecret } from "./api/browser-secret.ts";

// Mantine keeps the theme that was chosen in the console under this name.
const chosen = localStorage.getItem("mantine-color-scheme-value");
const isDark = chosen === "dark" || (chosen !== "light" && matchMedia("(prefers-color-scheme: dark)").matches);
document.documentElement.classList.toggle("dark-mode", isDark);

// The validator is a service on another host.
(bundle as SwaggerUIBundle)({
  url: "/openapi.json",
  dom_id: "#docs",
  validatorUrl: null,
  deepLinking: true,
  tryItOutEnabled: true,
  // Someone who is signed in to the console can try a request with no key.
  requestInterceptor: (request) => ({ ...request, headers: { ...request.headers, [CONSOLE_HEADER]: browserSecret() } }),
  showMutatedRequest: false,
});
