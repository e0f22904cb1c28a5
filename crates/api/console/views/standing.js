// One line on where a host stands: listed, seen at another time, under a listed parent, or unknown.

/** @import {Row} from "../lib/types.js" */
/** @import {Page} from "../page.js" */
/** @import {Child} from "../ui/dom.js" */
import { dayRange, minute } from "../lib/format.js";
import { periodAround } from "../lib/period.js";
import { h, muted } from "../ui/dom.js";
import { families } from "../ui/host-table.js";
import { detailsLink, hostName, linkButton } from "../ui/parts.js";

/** @param {string} tone @param {string} status @param {Child} story @param {Child} [action] */
export const banner = (tone, status, story, action) =>
  h(
    "div",
    { class: "banner", "data-tone": tone },
    h("span", { class: "badge", "data-tone": tone }, status),
    h("p", {}, story),
    action,
  );

/** The window in which a row of any time is found. @param {Row} row */
export const lifeOf = (row) => periodAround(row.firstSeen ?? row.seenAt, row.lastSeen ?? row.seenAt);

/**
 * @param {Page} page
 * @param {string} host
 * @param {{from: string, to: string}} period
 * @param {string} lastSeen
 */
export function outsideWindow(page, host, period, lastSeen) {
  const story = [hostName(host), ` was not seen ${page.when}. It was last seen ${minute(lastSeen)} UTC.`];
  const offer = linkButton(page.href("host", { ...period, host }), `Show ${dayRange(period.from, period.to)}`);
  return banner("warn", "Outside the window", story, offer);
}

/**
 * In one request, or two if the host has no row in the window.
 * @param {Page} page
 * @param {string} host
 */
export async function standing(page, host) {
  const row = await page.api.lookup(host, page.window);
  if (!row) return standingAtAnyTime(page, host);
  const story = [hostName(host), " ", muted(`seen ${minute(row.seenAt)} UTC`), " "];
  return banner("bad", "Listed", [...story, row.families.length > 0 && families(page, row)], detailsLink(page, host));
}

/** Of a host that has no row in the window. @param {Page} page @param {string} host */
export async function standingAtAnyTime(page, host) {
  const [{ row }] = await page.api.match([host], { all_time: "true", parents: "true" });
  if (!row) {
    const caveat = muted(" That does not make it safe: it may be unreported, held for review, or in another group.");
    return banner("plain", "Not listed", [hostName(host), ` is not listed in ${page.group} at any time.`, caveat]);
  }
  if (row.host === host) return outsideWindow(page, host, lifeOf(row), row.seenAt);
  const story = [hostName(host), " is not listed, but ", hostName(row.host), ` was seen ${minute(row.seenAt)} UTC.`];
  return banner("warn", "Parent listed", story, detailsLink(page, row.host, lifeOf(row)));
}
