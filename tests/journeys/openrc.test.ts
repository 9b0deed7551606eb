import { flavourSuite } from "./support/flavours";

flavourSuite("OpenRC, BusyBox and doas", { nodes: { server1: { flavour: "openrc+busybox+doas" } }, short: true });
