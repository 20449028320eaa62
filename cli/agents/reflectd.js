// reflectd's plugin for OpenCode 1 and 2. `reflectd setup` writes this file and replaces it on an upgrade.
const SOCKET = "__REFLECTD_SOCKET__";
const COMMAND = "__REFLECTD_COMMAND__";

export default { id: "reflectd", server: async () => ({}), setup() {} };
