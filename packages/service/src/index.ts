export { type Duty, startDuty } from "./duty.ts";
export { Halts } from "./halts.ts";
export { listen } from "./http.ts";
export { runService, type Service, type ServiceContext } from "./run-service.ts";
export { portSchema, readSettings, switchSchema, wholeNumber } from "./settings.ts";
