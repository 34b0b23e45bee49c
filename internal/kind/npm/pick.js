// Loaded into npm, this wraps the function with which it picks a release for a dependency.
//
// npm's --before has no exception for one release, so it would downgrade a locked release and refuse
// an exact one. It also drops in silence an optional dependency that is too new, such as a program's
// build for one platform. So where only new releases fit, this takes the lowest and reports it, and
// boxbuild decides whether that may be locked. rules.go describes the input and the report.
"use strict";

const fs = require("fs");
const Module = require("module");

const rules = JSON.parse(fs.readFileSync("rules.json", "utf8"));
const loose = { loose: true };
const picks = [];

// listed is safe for a package with a name such as "constructor".
const listed = (table, key) => (Array.isArray(table?.[key]) ? table[key] : []);

// choose returns the pick for a range or a tag. unrestricted is what npm takes with no minimum age.
function choose(npmPick, semver, packument, wanted, opts, unrestricted) {
  const name = unrestricted.name ?? packument.name;
  const id = (v) => `${name}@${v}`;
  const date = (v) => Date.parse(packument.time?.[v]);
  const isYoung = (v) => Boolean(opts.before) && date(v) > new Date(opts.before);
  const isLocked = (v) => listed(rules.Locked, name).includes(v);
  const isReady = (v) => isLocked(v) || !(isYoung(v) || rules.Avoid?.[id(v)]);
  const isSound = (v) => !packument.versions[v].deprecated;
  const atLeast = (floor) => (v) => semver.gte(v, floor, loose);
  const lowest = (versions) => versions.find(isSound) ?? versions[0];

  const published = Object.keys(packument.versions)
    .filter((v) => semver.valid(v, loose))
    .sort((a, b) => semver.compare(a, b, loose));
  // npm reads a tag that is too new as any release up to the tagged one.
  const isTag = semver.validRange(wanted, loose) === null;
  const range = isTag ? `<=${unrestricted.version}` : wanted;
  const fitting = published.filter((v) => v === unrestricted.version || semver.satisfies(v, range, loose));
  const fitsTag = (v) => isTag && semver.prerelease(unrestricted.version) && semver.lte(v, unrestricted.version, loose);
  const locked = published.filter((v) => isLocked(v) && (fitting.includes(v) || fitsTag(v))).pop();

  function newest() {
    if (isReady(unrestricted.version)) return unrestricted.version;
    const ready = fitting.filter(isReady);
    if (ready.length === 0) {
      return locked ?? fitting.filter((v) => listed(rules.Elsewhere, name).includes(v)).pop() ?? lowest(fitting);
    }
    // An old release above the one that npm prefers is one that its makers have not promoted.
    const below = ready.filter((v) => semver.lt(v, unrestricted.version, loose));
    const versions = Object.fromEntries((below.length ? below : ready).map((v) => [v, packument.versions[v]]));
    return npmPick({ name, versions }, range, { ...opts, before: null }).version;
  }

  // Going below a locked release could undo a fix. Only one that is old and deprecated is given up.
  let moved = newest();
  if (locked && semver.lt(moved, locked, loose) && (isYoung(locked) || isSound(locked) || !isSound(moved))) moved = locked;
  const stays = Boolean(rules.Keep && locked && !rules.Free?.[id(locked)]);
  const pick = { name, wanted, version: stays ? locked : moved, movable: stays && moved !== locked };

  for (const floor of listed(rules.Raise, id(pick.version))) {
    const fixed = fitting.filter(atLeast(floor));
    pick.unpublished = !published.some((v) => v === floor || (atLeast(floor)(v) && !semver.prerelease(v, loose)));
    pick.forbidsFix = fixed.length === 0;
    if (!pick.forbidsFix) {
      pick.version = lowest(fixed.filter((v) => v === floor || isReady(v))) ?? lowest(fixed);
      pick.fix = floor;
      break;
    }
  }

  const isNew = !isLocked(pick.version) && !listed(rules.Elsewhere, name).includes(pick.version);
  pick.young = isNew && isYoung(pick.version);
  pick.undated = isNew && Boolean(opts.before) && Number.isNaN(date(pick.version));
  pick.kept = stays;
  if (isYoung(unrestricted.version) && semver.gt(unrestricted.version, pick.version, loose)) pick.tooNew = unrestricted.version;
  return pick;
}

const load = Module.prototype.require;
Module.prototype.require = function (request) {
  const loaded = load.call(this, request);
  if (request !== "npm-pick-manifest") return loaded;
  const semver = load.call(this, "semver");
  return (packument, wanted, opts = {}) => {
    const anyAge = { ...opts, before: null };
    // This throws npm's own error if nothing fits at any age.
    const unrestricted = loaded(packument, wanted, anyAge);
    if (!semver.valid(unrestricted.version, loose) || !packument.versions?.[unrestricted.version]) return loaded(packument, wanted, opts);
    const pick = choose(loaded, semver, packument, wanted, opts, unrestricted);
    picks.push(pick);
    return loaded({ ...packument, "dist-tags": { picked: pick.version } }, "picked", anyAge);
  };
};

process.on("exit", () => fs.writeFileSync("picks.json", JSON.stringify(picks)));
