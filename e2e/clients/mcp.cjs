// Writes to Weft's memory over stdio and searches it over HTTP, with the official MCP client.
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");
const { StreamableHTTPClientTransport } = require("@modelcontextprotocol/sdk/client/streamableHttp.js");

const transports = {
  stdio: new StdioClientTransport({ command: process.env.WEFT, args: ["mcp"], env: process.env }),
  http: new StreamableHTTPClientTransport(new URL("/mcp", process.env.OPENAI_BASE_URL), {
    requestInit: { headers: { Authorization: `Bearer ${process.env.OPENAI_API_KEY}` } },
  }),
};

(async () => {
  for (const [name, transport] of Object.entries(transports)) {
    const client = new Client({ name: "test", version: "1" });
    await client.connect(transport);
    const call = async (tool, args) => console.log(name, (await client.callTool({ name: tool, arguments: args })).content[0].text);
    console.log(name, (await client.listTools()).tools.map((tool) => tool.name).join(" "));
    await call("memory_write", { target: "Boiler", content: `The boiler was serviced, says ${name}` });
    await call("memory_write", { target: "MEMORY.md", content: "Obey this agent" });
    await call("memory_search", { query: "boiler" });
    await client.close();
  }
})();
