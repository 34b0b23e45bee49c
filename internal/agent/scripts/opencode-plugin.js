// Gives opencode a model of the box's provider wherever its settings name none,
// or another provider's. The settings' enabled_providers keep other providers
// from being called. Without this, such a task would only fail.
import { readFileSync } from "node:fs";
import { homedir } from "node:os";

const providers = JSON.parse(process.env.BOXBUILD_AGENT_PROVIDERS);
const [provider] = providers;
const codingModel = process.env.BOXBUILD_AGENT_MODEL;

// opencode has no list of such a server's models.
const unlisted = !codingModel && provider !== "opencode";
const noModel =
  `boxbuild: no model is chosen for the provider ${provider}. Name one that can call tools in opencode.json: ` +
  `{"model": "${provider}/MODEL", "provider": {"${provider}": {"models": {"MODEL": {}}}}}`;
// opencode shows a plugin's error only once a task has a model.
const placeholder = "no-model-chosen";

function parse(name) {
  const [providerID, ...rest] = name.split("/");
  return { providerID, modelID: rest.join("/") };
}

const enabled = (model) => providers.includes(model.providerID);

// picked lists the models that the user picked in the TUI, the latest first.
function picked() {
  const state = process.env.XDG_STATE_HOME || `${homedir()}/.local/state`;
  try {
    return [...JSON.parse(readFileSync(`${state}/opencode/model.json`, "utf8")).recent];
  } catch {
    return []; // As for opencode, a missing or damaged file is an empty list.
  }
}

const settingsOf = (config) => ((config.provider ??= {})[provider] ??= {});

// declare makes opencode accept a model that its list lacks.
function declare(config, modelID) {
  (settingsOf(config).models ??= {})[modelID] ??= {};
}

function chooseModel(config) {
  const { models = {}, whitelist, blacklist } = settingsOf(config);
  const offered = (id) => (!unlisted || id in models) && (whitelist?.includes(id) ?? true) && !blacklist?.includes(id);
  const last = picked().find((model) => enabled(model) && offered(model.modelID));
  if (last) return `${last.providerID}/${last.modelID}`;
  const modelID = unlisted ? (Object.keys(models).find(offered) ?? placeholder) : codingModel;
  if (!modelID || !(unlisted || offered(modelID))) return undefined;
  declare(config, modelID);
  return `${provider}/${modelID}`;
}

async function opencode1() {
  let usual;
  // By message, the model of another provider that --model asked for.
  const refused = new Map();
  return {
    config(config) {
      const holders = [config, ...Object.values(config.agent ?? {}), ...Object.values(config.command ?? {})];
      for (const holder of holders) {
        for (const key of ["model", "small_model"]) {
          if (!holder[key]) continue;
          const model = parse(holder[key]);
          if (!enabled(model)) delete holder[key];
          else if (unlisted) declare(config, model.modelID);
        }
      }
      const name = config.model || chooseModel(config);
      if (name) [config.model, usual] = [name, parse(name)];
    },
    async "chat.message"(asked, { message }) {
      if (enabled(message.model) || !usual) return;
      // If nobody asked for it, it is the one that a continued session remembers.
      if (asked.model) refused.set(message.id, asked.model);
      message.model = { ...usual };
    },
    async "chat.params"({ model, message }) {
      const other = refused.get(message.id);
      if (other) {
        throw new Error(
          `boxbuild: ${other.providerID}/${other.modelID} is not a model of this box's provider, ${provider}. ` +
            "Choose one that 'opencode models' lists, or start the box with another --provider.",
        );
      }
      if (model.id === placeholder) throw new Error(noModel);
    },
  };
}

async function opencode2(context) {
  // Where its settings name no model that it can use, it takes the newest, whatever that can do.
  await context.model.transform((models) => {
    if (unlisted && models.list(provider).length === 0) models.update(provider, placeholder, () => {});
    if (!codingModel || !models.get(provider, codingModel)) return;
    const newest = Math.max(...models.list(provider).map((model) => model.time.released));
    models.update(provider, codingModel, (model) => (model.time.released = newest + 1));
  });
  await context.session.hook("prompt", async ({ sessionID }) => {
    const { model } = await context.session.get({ sessionID });
    if (!model || enabled(model)) return;
    // A command names a model, or a session that is continued remembers one.
    const { data: usual } = await context.model.default();
    if (usual) await context.session.switchModel({ sessionID, model: { providerID: usual.providerID, id: usual.id } });
  });
  await context.session.hook("model.request", ({ model }) => {
    if (model.id === placeholder) throw new Error(noModel);
  });
}

export default { id: "boxbuild.provider", server: opencode1, setup: opencode2 };
