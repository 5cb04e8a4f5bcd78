from lightrt.compiler.autodiff.reverse.ordering import reverse_loop


def gathered(loop, body, carries, site):
    return (reverse_loop(loop, body, carries),)
