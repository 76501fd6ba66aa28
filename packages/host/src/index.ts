export { startDuty } from "./duty.ts";
export {
  type Host,
  type HostedService,
  hostService,
  type Service,
  type ServiceContext,
  type ServiceDefinition,
} from "./host-service.ts";
export { listen } from "./http.ts";
export { runService } from "./run-service.ts";
export { portSchema, publicUrlIn, publicUrlSchema, readSettings, switchSchema, wholeNumber } from "./settings.ts";
export { SettingsGuard } from "./settings-guard.ts";
export { together } from "./together.ts";
export { turnSettingsSchema } from "./turn-settings.ts";
