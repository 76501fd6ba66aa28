import { mintToken, poolQueue } from "@rienda/core";
import { Halts, handleCall, handleReconcile, workerMark } from "@rienda/engine";
import type { Consumer } from "@rienda/engine/ports";
import { publicUrlIn, type Service, type ServiceContext, type ServiceDefinition, startDuty } from "@rienda/host";
import { layFiles } from "@rienda/runner";
import { type Hosting, LoadedProject } from "./loaded-project.ts";

const DEFAULT_CONCURRENCY = 256;
const RECONNECT_MS = 15_000;

export function define(hosting: Hosting): ServiceDefinition {
  return { name: "tool-worker", whenAway: "wait", create: (context) => create(context, hosting) };
}

async function create(context: ServiceContext, hosting: Hosting): Promise<Service> {
  const { pool } = hosting;
  const { store, settings, resources, log } = context;
  const leaseMs = settings.RIENDA_LEASE_MS;
  const loaded = resources.use(await LoadedProject.open(context, hosting));
  const halts = resources.use(new Halts(store.adapter.hints));
  const [publicUrl, workerKey] = [publicUrlIn(context.env), () => store.workerKey.ask()];
  const worker = { id: mintToken(), store, tools: loaded, halts, publicUrl, workerKey, layFiles };
  // This stops after the consumers have drained, or a worker that is finishing its effects would be taken for lost.
  const answerRollCall = (): Promise<void> => store.rollCall.answer(worker.id);
  resources.use(startDuty({ name: "roll call", everyMs: leaseMs / 4, runOnce: answerRollCall }, log));
  const consumers = new Map<string, Consumer>();
  // They close together, so that no pool goes on taking jobs while another drains.
  resources.defer(async () => {
    await Promise.all(consumers.values().map((consumer) => consumer[Symbol.asyncDispose]()));
  });

  let announcedPolicy = loaded.policy.version;
  // A stop does not wait for a store that is away, since the mark lapses by itself.
  const withdrawPolicy = (): void => void store.figures.unmarkPolicy(announcedPolicy, worker.id).catch(() => {});

  function markPolicy(): Promise<void> {
    if (announcedPolicy !== loaded.policy.version) withdrawPolicy();
    announcedPolicy = loaded.policy.version;
    return store.figures.markPolicy(announcedPolicy, worker.id, leaseMs * 1.5);
  }

  /** The mark comes first, or another worker could take the new policy for a stale one, and put its own back. */
  async function publishPolicy(): Promise<void> {
    await markPolicy();
    const { version, text } = loaded.policy;
    await store.catalog.publishPolicy({ version, text, env: loaded.env });
    await store.grants.endUnlessIn(loaded.policy);
    await noteAgreement();
  }

  /** Parked calls follow a policy only once every worker has it, so that a deploy that is half done denies none of them. */
  async function noteAgreement(): Promise<void> {
    const { policy } = loaded;
    const isAgreed = (await store.figures.policies()).every(({ version }) => version === policy.version);
    await store.controls.setAgreedPolicy(isAgreed ? policy : undefined);
  }

  /** After a restore, or a deploy that was rolled back, the store can hold a policy that no live worker applies. */
  async function isPublishedPolicyStale(): Promise<boolean> {
    const published = (await store.catalog.tools()).policy?.version;
    return (
      published !== announcedPolicy && (await store.figures.policies()).every(({ version }) => version !== published)
    );
  }

  let mark = workerMark(worker.id, loaded.publication.tools);
  const withdrawMark = (old = mark): void => {
    for (const name of consumers.keys()) store.catalog.unmarkPresent(name, old).catch(() => {});
  };

  async function announce(): Promise<void> {
    const earlier = mark;
    mark = workerMark(worker.id, loaded.publication.tools);
    await markPolicy();
    await ((await isPublishedPolicyStale()) ? publishPolicy() : noteAgreement());
    await Promise.all(consumers.keys().map((name) => store.catalog.markPresent(name, mark, leaseMs * 1.5)));
    if (earlier !== mark) withdrawMark(earlier);
    if (!(await store.catalog.hasPublication(pool))) await store.catalog.publish(pool, loaded.publication);
  }

  async function serve(): Promise<void> {
    await store.catalog.publish(pool, loaded.publication);
    for (const name of loaded.pools) {
      if (consumers.has(name)) continue;
      // A tool that asks for many calls at once gets that many slots on top, so that it cannot crowd out the others.
      const extra = loaded.publication.tools.map(({ pool, jobsAtOnce = 0 }) => (pool === name ? jobsAtOnce : 0));
      const consumer = store.dispatch.consume(
        poolQueue(name),
        settings.RIENDA_CONCURRENCY ?? DEFAULT_CONCURRENCY + Math.max(0, ...extra),
        (job) => (job.kind === "reconcile" ? handleReconcile(worker, job) : handleCall(worker, job)),
      );
      consumers.set(name, consumer);
      await consumer.ready;
    }
    await announce();
  }

  return {
    async start() {
      await loaded.confirm();
      resources.defer(withdrawPolicy);
      resources.defer(() => withdrawMark());
      resources.use(store.trials.answer((trial) => loaded.try(trial)));
      await publishPolicy();
      await serve();
      resources.use(startDuty({ name: "presence", everyMs: leaseMs / 2, runOnce: announce }, log));
      resources.use(setInterval(() => loaded.lacksServer && context.requestReload(), RECONNECT_MS));
    },
    async reload() {
      await loaded.reloadPolicy();
      await publishPolicy();
      await loaded.reloadTools();
      await serve();
    },
  };
}
