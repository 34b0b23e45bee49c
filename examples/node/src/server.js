import { createServer } from "node:http";
import ms from "ms";

// GET /90min answers with the milliseconds in that duration.
export const server = createServer((request, response) => {
  const milliseconds = ms(request.url.slice(1) || "0");
  response.statusCode = milliseconds === undefined ? 400 : 200;
  response.end(`${milliseconds ?? "not a duration"}\n`);
});
