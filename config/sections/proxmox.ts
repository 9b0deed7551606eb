export const nodeProxmoxFields = {};
