// Drives Weft with OpenAI's Node client. The address and the token are in its usual variables.
const { OpenAI } = require("openai");

const client = new OpenAI();
const request = (content, options) => ({ model: "weft", messages: [{ role: "user", content }], ...options });
const ask = async (content) => (await client.chat.completions.create(request(content))).choices[0].message.content;
const stream = (content) => client.chat.completions.stream(request(content, { stream_options: { include_usage: true } })).finalChatCompletion();

(async () => {
  console.log("models:", (await client.models.list()).data[0].id);
  console.log("whole:", await ask("hi"));
  const final = await stream('call calculator {"a":6,"b":7,"operation":"multiply"}');
  console.log("stream:", final.choices[0].message.content, final.usage.total_tokens > 0);
  console.log("image:", await ask([{ type: "text", text: "look" }, { type: "image_url", image_url: { url: process.env.IMAGE } }]));
  await ask("fail").catch((error) => console.log("failed:", error.status));
  await stream("break").catch((error) => error instanceof OpenAI.APIError && console.log("broken: error"));
  await new OpenAI({ apiKey: "wrong" }).models.list().catch((error) => console.log("token:", error.status));
})();
