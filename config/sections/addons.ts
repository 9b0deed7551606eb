import { network } from "./network";

export const addonSections = { network };

export const nodeAddonFields = {};
