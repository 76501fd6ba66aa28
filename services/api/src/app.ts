import type { HttpBindings } from "@hono/node-server";
import { Hono } from "hono";
import { authenticate } from "./access.ts";
import type { Api } from "./context.ts";
import { problem, problemResponse, storeUnavailable } from "./http/problems.ts";
import { routes } from "./routes/index.ts";

export function createApp(api: Api): Hono<{ Bindings: HttpBindings }> {
  const app = new Hono<{ Bindings: HttpBindings }>();
  app.onError((error) => problemResponse(error, api.log));
  app.notFound(({ req }) =>
    problemResponse(
      problem("not_found", `There is no route ${req.method} ${req.path.slice(0, 200)}.`, "/openapi.json lists them."),
      api.log,
    ),
  );

  app.get("/healthz", (http) => http.json({ status: "ok" }));
  app.get("/readyz", (http) => {
    if (!api.store.isReady || api.stopping.aborted) throw storeUnavailable();
    return http.json({ status: "ok" });
  });
  let document: Promise<object> | undefined;
  app.get("/openapi.json", async (http) => {
    document ??= import("./http/openapi.ts").then(({ openApiDocument }) => openApiDocument(routes));
    return http.json(await document);
  });

  for (const [path, siblings] of Map.groupBy(routes, ({ path }) => path.replace(/\{(\w+)\}/, ":$1"))) {
    app.all(path, async (http) => {
      const caller = authenticate(api, http.req.header("authorization"));
      const method = http.req.method === "HEAD" ? "get" : http.req.method.toLowerCase();
      const route = siblings.find((sibling) => sibling.method === method);
      if (!route) {
        const allowed = siblings.map((sibling) => sibling.method.toUpperCase()).join(", ");
        const response = problemResponse(
          problem("method_not_allowed", `This route does not take ${http.req.method}.`, `Use ${allowed}.`),
          api.log,
        );
        response.headers.set("allow", allowed);
        return response;
      }
      if (!api.store.isReady) throw storeUnavailable();
      return route.run(api, caller, http);
    });
  }
  return app;
}
