// Vercel's AI SDK with its default settings. OPENAI_BASE_URL names the server. Prints what it got.

import { openai } from "@ai-sdk/openai";
import { generateText, Output, stepCountIs, streamText, tool } from "ai";
import { z } from "zod";

const model = openai(process.argv[2]);
const question = { role: "user", content: "What is the weather in Oslo?" };
const cities = [];
const weather = tool({
  description: "Gives the weather in a city.",
  inputSchema: z.object({ city: z.string() }),
  execute: ({ city }) => (cities.push(city), "Rain, 9 degrees"),
});

// An agent's loop, and then another turn of the same chat.
async function converse(generate) {
  const first = await generate({ model, messages: [question], tools: { weather }, stopWhen: stepCountIs(3) });
  const { messages } = await first.response;
  const second = await generate({ model, messages: [question, ...messages, { role: "user", content: "Thanks." }] });
  return { texts: [await first.text, await second.text], tokens: (await first.totalUsage).outputTokens };
}

const whole = await converse(generateText);
const streamed = await converse(streamText);
const schema = z.object({ city: z.string() });
const { output } = await generateText({ model, prompt: "Name a city.", output: Output.object({ schema }) });
console.log(JSON.stringify({ whole, streamed, cities, output }));
