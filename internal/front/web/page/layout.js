// A worker that lays the graph out, so that the page stays smooth meanwhile.
import { forceLink, forceManyBody, forceSimulation, forceX, forceY } from "./vendor/force.js";

let simulation;

onmessage = ({ data: { edition, nodes, links, settled } }) => {
  simulation?.stop();
  const post = () => postMessage({ edition, places: Float32Array.from(nodes.flatMap((node) => [node.x, node.y])) });
  simulation = forceSimulation(nodes)
    .force("link", forceLink(links.map(([source, target]) => ({ source, target }))).distance(60))
    .force("charge", forceManyBody().strength(-220).theta(nodes.length > 500 ? 1.3 : 0.8))
    .force("x", forceX().strength(0.05))
    .force("y", forceY().strength(0.05))
    .alpha(settled ? 0.2 : 1)
    .alphaDecay(nodes.length > 500 ? 0.05 : 0.025)
    .alphaMin(0.01)
    .on("tick", post);
  post();
};
