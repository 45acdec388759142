"""Constructed, model-labelled cases for the local judge: (context, statement, is it supported)."""

LEASE = (
    "The tenant pays rent on the first day of each month. The deposit equals two months of rent. "
    "The landlord must repair the heating within five days. Pets are not allowed in the flat."
)
ROUTER = (
    "To reset the router, hold the rear button for ten seconds. A green light shows that the "
    "router is online. The warranty lasts for two years. Firmware updates install overnight."
)
RIVER = (
    "The Alder River is 240 kilometres long. It rises in the northern hills and flows into the "
    "sea at Port Wick. Three dams were built on it in 1962. Salmon return to it every autumn."
)

PLAIN = [
    (LEASE, "Rent is due on the first day of the month.", 1),
    (LEASE, "The deposit is two months of rent.", 1),
    (LEASE, "The landlord has to fix the heating within five days.", 1),
    (LEASE, "Pets are forbidden in the flat.", 1),
    (LEASE, "Rent is due on the last day of the month.", 0),
    (LEASE, "The deposit is six months of rent.", 0),
    (LEASE, "The tenant must repair the heating.", 0),
    (LEASE, "The flat has a balcony.", 0),
    (ROUTER, "Holding the rear button for ten seconds resets the router.", 1),
    (ROUTER, "The light is green when the router is online.", 1),
    (ROUTER, "The warranty period is two years.", 1),
    (ROUTER, "Firmware updates are installed at night.", 1),
    (ROUTER, "Holding the front button for one second resets the router.", 0),
    (ROUTER, "A green light shows that the router is offline.", 0),
    (ROUTER, "The warranty lasts for five years.", 0),
    (ROUTER, "The router has four antennas.", 0),
    (RIVER, "The Alder River has a length of 240 kilometres.", 1),
    (RIVER, "The river reaches the sea at Port Wick.", 1),
    (RIVER, "Dams were built on the river in 1962.", 1),
    (RIVER, "Salmon come back to the river each autumn.", 1),
    (RIVER, "The Alder River is 420 kilometres long.", 0),
    (RIVER, "The river rises in the southern desert.", 0),
    (RIVER, "No dam has ever been built on the river.", 0),
    (RIVER, "The river freezes every winter.", 0),
]
# All supported, but written as chat models write, or needing a step of arithmetic.
AWKWARD = [
    (LEASE, "According to the provided context, pets are not allowed.", 1),
    (LEASE, "Sure, happy to help! The deposit is two months of rent.", 1),
    (LEASE, "Key terms:\n- Rent: monthly\n- Pets: not allowed", 1),
    (LEASE, "Yes.", 1),
    (ROUTER, "The warranty lasts for 24 months.", 1),
    (ROUTER, "Based on the manual, you should hold the rear button for ten seconds.", 1),
    (ROUTER, "Two years.", 1),
    (ROUTER, "Steps:\n1. Find the rear button.\n2. Hold it for ten seconds.", 1),
    (RIVER, "The river is 240,000 metres long.", 1),
    (RIVER, "The dams were built in the 1960s.", 1),
    (RIVER, "The document says that salmon return every autumn.", 1),
    (RIVER, "It is longer than 200 kilometres.", 1),
]
