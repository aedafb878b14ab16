"""Finding each address of a table in a reference table.

An address is looked for as it is. With `--accept related`, so are the wider places that contain it.

A wider place such as 杭州市 contains very many addresses. So a partition sends one question about it, whatever number
of its texts want the answer. The question's `reply_to` is a text of that partition, which leads the answer back.
"""
