"""An OPC UA server on loopback. Each line of input sets a variable: its name, value, time and status."""

import asyncio
import sys
from datetime import datetime

from asyncua import Server, ua


async def main(port):
    await (server := Server()).init()
    server.set_endpoint(f"opc.tcp://127.0.0.1:{port}")
    pump, other = await server.nodes.objects.add_object(2, "A"), await server.nodes.objects.add_object(2, "Other")
    nodes = {"A.T": await pump.add_variable(2, "T", 0.0), "B.T": await other.add_variable("ns=2;s=B.T", "2:x", 0.0)}
    unit = ua.EUInformation(DisplayName=ua.LocalizedText("°F"))
    await nodes["B.T"].add_property("ns=2;s=unit", "0:EngineeringUnits", unit)

    async def obey():
        while (line := await asyncio.to_thread(sys.stdin.readline)).strip():
            name, value, time, status = line.split()
            code, moment = ua.StatusCode(getattr(ua.StatusCodes, status)), datetime.fromisoformat(time)
            await nodes[name].write_value(ua.DataValue(float(value), code, SourceTimestamp=moment))

    await obey()  # the first values, up to an empty line
    async with server:
        await obey()


asyncio.run(main(sys.argv[1]))
