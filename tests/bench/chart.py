"""Draws runcage's times as shares of crun's."""
LEFT, WIDTH, STEP, TOP = 190, 400, 30, 44


def draw(rows):
    bottom = TOP + STEP * len(rows)
    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" width="780" height="{bottom + 12}" font-family="sans-serif" font-size="13">',
             '<rect width="100%" height="100%" fill="white"/>',
             f'<text x="{LEFT}" y="22" font-weight="bold">Time as a share of crun\'s (grey); the black mark is the target</text>']
    for index, row in enumerate(rows):
        y = TOP + STEP * index
        parts += [f'<text x="{LEFT - 10}" y="{y + 14}" text-anchor="end">{row["title"]}</text>',
                  f'<rect x="{LEFT}" y="{y}" width="{WIDTH}" height="20" fill="#ddd"/>',
                  f'<rect x="{LEFT}" y="{y}" width="{WIDTH * min(row["ratio"], 1.02):.0f}" height="20" fill="#2b6cb0"/>',
                  f'<rect x="{LEFT + WIDTH * row["most"] - 1:.0f}" y="{y - 3}" width="2" height="26"/>',
                  f'<text x="{LEFT + WIDTH + 14}" y="{y + 14}">{row["ratio"]:.2f}: {row["ours"]:.3g} of {row["theirs"]:.3g} ms</text>']
    return "\n".join(parts + ["</svg>\n"])
